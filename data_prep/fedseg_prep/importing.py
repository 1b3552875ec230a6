"""What every importer shares: it lists its frames as `Incoming`, and `write_site` makes the site folder of them."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fedseg.data.images import UPRIGHT, Picture, read_picture, write_png
from fedseg.data.site import Annotation, Frame, Site
from fedseg.errors import refuse_if_any
from fedseg.files import staged_folder
from fedseg_prep.contact_sheet import write_contact_sheet
from fedseg_prep.split import Split
from fedseg_prep.wording import counted, some_of
from fedseg_prep.workers import for_each

COPIED_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg"}

LabelMaker = Callable[[Picture], tuple[np.ndarray, list[str]]]
"""Given the upright frame, returns its label and any remarks for the summary."""
Reshaper = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Crops or resizes a frame and its label together."""
Stored = tuple[Frame, list[str]]
"""A frame that has been written, and remarks on it."""


@dataclass(frozen=True)
class Incoming:
    path: Path
    name: str
    """Where it goes under images/ and labels/, without a suffix. No two frames share one."""
    group: str | None = None
    annotation: Annotation = Annotation.NONE
    make_label: LabelMaker | None = None
    reshape: Reshaper | None = None
    """Only for a frame with a label."""


def write_site(
    out: Path, classes: tuple[str, ...], incoming: Sequence[Incoming], split: Split, problems: Sequence[str] = ()
) -> tuple[Site, list[str]]:
    """The new site and notes for its summary; or nothing, and one refusal of `problems` and of every bad file."""
    with staged_folder(out) as stage:
        stored, bad_files = store_frames(incoming, stage)
        refuse_if_any("Nothing was imported:", [*problems, *bad_files])
        splits, how = split.divide([frame for frame, _ in stored])
        site = Site(stage, classes, splits)
        site.write_datalist()
        write_contact_sheet(site)
    return replace(site, folder=out), [how, *notes_on(stored)]


def store_frames(
    incoming: Sequence[Incoming], stage: Path, doing: str = "Importing frames"
) -> tuple[list[Stored], list[str]]:
    """The frames that were written, and what is wrong with the others."""
    return for_each(incoming, lambda frame: _store(frame, stage), doing)


def notes_on(stored: Sequence[Stored]) -> list[str]:
    sources = defaultdict(list)
    for frame, remarks in stored:
        for remark in remarks:
            sources[remark].append(frame.source)
    return [f"{remark}: {counted(len(names), 'frame')} ({some_of(names, 3)})." for remark, names in sources.items()]


def _store(incoming: Incoming, stage: Path) -> Stored:
    picture = read_picture(incoming.path)
    remarks = _remarks_on(picture)
    reshaped, label_path = None, None
    if incoming.make_label:
        label, label_remarks = incoming.make_label(picture)
        remarks += label_remarks
        if incoming.reshape:
            reshaped, label = incoming.reshape(picture.rgb(), label)
        label_path = f"labels/{incoming.name}.png"
        write_png(stage / label_path, label)

    if reshaped is None and picture.is_plain_rgb and picture.format in COPIED_SUFFIXES:
        image_path = f"images/{incoming.name}{COPIED_SUFFIXES[picture.format]}"
        (stage / image_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(incoming.path, stage / image_path)
    else:
        image_path = f"images/{incoming.name}.png"
        write_png(stage / image_path, picture.rgb() if reshaped is None else reshaped)
    frame = Frame(
        image=image_path,
        label=label_path,
        annotation=incoming.annotation,
        group=incoming.group,
        source=incoming.path.name,
    )
    return frame, remarks


def _remarks_on(picture: Picture) -> list[str]:
    remarks = []
    if picture.orientation != UPRIGHT:
        remarks.append("Turned upright by the EXIF orientation")
    if picture.pixels.dtype != np.uint8:
        remarks.append(f"Scaled to 8 bits from 0-{picture.full_scale()}")
    return remarks
