"""CVAT's XML, for images and for video, of a job, a task or a project."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import parse

from fedseg.data.site import MAX_FRAMES
from fedseg.data.size import Size
from fedseg.errors import FedsegError
from fedseg_prep.annotations.geometry import as_points, ellipse, rectangle, run_lengths
from fedseg_prep.annotations.listing import HIDDEN_INTERPOLATION, Clip, Entry, Form, Listing, Shape
from fedseg_prep.videos import frame_name

_POINT_FORMS = {"polygon": Form.AREA, "polyline": Form.STROKE, "points": Form.CLICKS}
_NO_SHAPES = ("tag", "attribute")


@dataclass(frozen=True)
class _Task:
    """Its frames are numbered as in the video, plus an offset in a project."""

    numbers: range
    offset: int
    subset: str
    size: Size | None
    clip: Clip | None
    """None for a task of images."""


def read_xml(path: Path, listing: Listing) -> None:
    root = _root(path)
    images, tracks = root.findall("image"), root.findall("track")
    if images and tracks:
        raise ValueError("it has both <image> and <track>, which no export of CVAT's has")
    tasks = _tasks(root, tracks)
    if images:
        _read_images(path, images, tasks, listing)
    elif any(task.clip is None for task in tasks.values()):
        raise FedsegError(f"{path} names no images, though its task is not a video. Export 'CVAT for images'.")
    else:
        _read_tracks(path, tracks, tasks, listing)


def _root(path: Path) -> Element:
    try:
        root = parse(path).getroot()
    except DefusedXmlException as error:
        raise FedsegError(f"{path} declares XML entities, which CVAT never does. Export it again.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise FedsegError(f"{path} is not valid XML, and may be truncated: {error}. Export it again.") from error
    if root.tag != "annotations":
        raise FedsegError(f"{path} holds <{root.tag}>, not CVAT's <annotations>. Export 'CVAT for images' or video.")
    return root


def _tasks(root: Element, tracks: list[Element]) -> dict[str | None, _Task]:
    """By id in a project, and otherwise the only one under None."""
    tasks: dict[str | None, _Task] = {}
    offsets: dict[str, int] = {}
    meta = next(root.iterfind("meta"), Element("meta"))
    for element in meta.iterfind("project/tasks/task"):
        subset = _text(element, "subset")
        task = tasks[_text(element, "id")] = _task(element, element, offsets.get(subset, 0), tracks)
        offsets[subset] = task.offset + task.numbers.start + task.numbers.step * len(task.numbers)
    only = next((element for element in meta if element.tag in ("task", "job")), Element("job"))
    return tasks or {None: _task(only, meta, 0, tracks)}


def _task(element: Element, meta: Element, offset: int, tracks: list[Element]) -> _Task:
    start, size = int(_text(element, "start_frame") or 0), int(_text(element, "size") or 0)
    step = int(match[1]) if (match := re.search(r"step\s*=\s*(\d+)", _text(element, "frame_filter"))) else 1
    last = int(_text(element, "stop_frame") or 0) or (start + (size - 1) * step if size else None)
    is_part = element.tag == "job" or start > 0 or last is None
    if last is None:
        last = max((int(shape.get("frame", 0)) for track in tracks for shape in track), default=-1)
    if start < 0 or step < 1 or (last - start) // step >= MAX_FRAMES:
        raise ValueError(f"its frames run from {start} to {last} in steps of {step}")
    numbers = range(start, last + 1, step)

    clip = None
    if _text(element, "mode") == "interpolation" or (tracks and not _text(element, "mode")):
        least = max(numbers, default=0) + 1
        counts = range(least, least + step)
        clip = Clip(_text(meta, ".//source") or None, _text(element, "name") or None, counts, is_part, start)
    width, height = (int(_text(meta, f".//original_size/{side}") or 0) for side in ("width", "height"))
    return _Task(numbers, offset, _text(element, "subset"), (width, height) if width else None, clip)


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _task_of(element: Element, tasks: dict[str | None, _Task]) -> _Task:
    if len(tasks) == 1:
        return next(iter(tasks.values()))
    if (task := tasks.get(element.attrib["task_id"])) is None:
        raise ValueError(f"the project has no task {element.get('task_id')}")
    return task


def _read_images(path: Path, images: list[Element], tasks: dict[str | None, _Task], listing: Listing) -> None:
    has_video = any(task.clip for task in tasks.values())
    for image in images:
        where = f"{path}, {image.get('name', 'an image')}"
        with listing.reading(where):
            size = (int(image.attrib["width"]), int(image.attrib["height"])) if "width" in image.attrib else None
            entry = Entry(image.attrib["name"], size, folder=image.get("subset", ""))
            number = re.fullmatch(r"frame_(\d+)(\.\w+)?", entry.name)
            if has_video and number and (task := _task_of(image, tasks)).clip:
                entry.clip, entry.number = task.clip, int(number[1]) - task.offset
            listing.entries.append(entry)
            for element in sorted(image, key=_layer):
                with listing.reading(where):
                    if _is_shown(element):
                        entry.shapes.append(_shape(element, element.attrib["label"]))
    if has_video:
        listing.notes.append(HIDDEN_INTERPOLATION)


def _read_tracks(path: Path, tracks: list[Element], tasks: dict[str | None, _Task], listing: Listing) -> None:
    entries = {
        (task, number + task.offset): Entry(
            frame_name(number + task.offset), task.size, [], task.subset, task.clip, number, is_implied=True
        )
        for task in tasks.values()
        for number in task.numbers
    }
    listing.entries += entries.values()
    shown = [(track, element) for track in tracks for element in track if _is_shown(element)]
    for track, element in sorted(shown, key=lambda pair: _layer(pair[1])):
        with listing.reading(f"{path}, track {track.get('id')}, frame {element.get('frame')}"):
            task = _task_of(track, tasks)
            if (entry := entries.get((task, int(element.attrib["frame"])))) is None:
                first, step = task.numbers.start + task.offset, task.numbers.step
                raise ValueError(f"the task has {len(task.numbers)} frames, from {first} in steps of {step}")
            entry.is_implied = False
            entry.shapes.append(_shape(element, track.attrib["label"]))


def _is_shown(element: Element) -> bool:
    return element.tag not in _NO_SHAPES and not _flag(element, "outside", default=False)


def _flag(element: Element, name: str, default: bool) -> bool:
    text = element.get(name, str(default)).strip().lower()
    if text not in ("0", "1", "false", "true"):
        raise ValueError(f"a <{element.tag}> has {name}={text!r}, not 0 or 1")
    return text in ("1", "true")


def _layer(element: Element) -> int:
    return int(element.get("z_order", 0))


def _shape(element: Element, label: str) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    patch, degrees = None, float(element.get("rotation", 0))
    if element.tag in _POINT_FORMS:
        pairs = [pair.split(",") for pair in element.attrib["points"].strip("; ").split(";")]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"the points of a <{element.tag}> are not x,y;x,y")
        form, points = _POINT_FORMS[element.tag], as_points([list(map(float, pair)) for pair in pairs])
    elif element.tag == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        form, points = Form.BOX, rectangle(x0, y0, x1, y1, degrees)
    elif element.tag == "ellipse":
        x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
        form, points = Form.AREA, ellipse(x, y, x_radius, y_radius, degrees)
    elif element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        form, points = Form.AREA, rectangle(left, top, left + width, top + height)
        patch = run_lengths([int(run) for run in element.attrib["rle"].split(",")], int(width), int(height))
    else:
        form, points = Form.UNREAD, np.empty((0, 2))
    return Shape(label, form, points, patch, is_interpolated=not _flag(element, "keyframe", default=True))
