"""A site's frames, decoded and resized once into a memory-mapped file, so that a site need not fit in memory."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fedseg.data.check import label_problems, read_checked, values_in
from fedseg.data.resize import resize_frame, resize_label
from fedseg.data.site import SPLITS, UNLABELLED, Frame, Site
from fedseg.data.size import Size
from fedseg.errors import FedsegError, refuse_if_any
from fedseg.files import staged_folder

_LAYOUT = 3  # Raise when checking, decoding or resizing changes, so that older caches are rebuilt.


@dataclass(frozen=True)
class CachedSplit:
    frames: list[Frame]
    pixels: np.ndarray  # (N, H, W, 4) uint8: red, green, blue and the label, so that one flip turns them all.
    shapes: np.ndarray | None = None  # (N, 2): each stored frame's height and width, which its boxes refer to.
    features: Callable[[Sequence[int]], Any] | None = None  # A frozen encoder's output, for frames by their index.

    def boxes(self, index: int) -> np.ndarray:
        """(K, 5): class, x0, y0, x1, y1 in cached pixels, each box rounded to the nearest and at least one wide."""
        boxes = np.array(self.frames[index].boxes or (), int).reshape(-1, 5)
        if len(boxes) and self.shapes is not None:
            size = np.array(self.pixels.shape[2:0:-1])
            scaled = (boxes[:, 1:] * np.tile(size / self.shapes[index][::-1], 2)).round()
            boxes[:, 1:3] = np.minimum(scaled[:, :2], size - 1)
            boxes[:, 3:] = np.maximum(scaled[:, 2:], boxes[:, 1:3] + 1)
        return boxes


@dataclass(frozen=True)
class CachedSite:
    site: Site
    splits: dict[str, CachedSplit]
    digest: str  # Of the content: it survives copying the site folder, and not changing it.


def cache_site(site: Site, size: Size, cache_root: Path) -> CachedSite:
    """Open the site's cache, first building it if any file has changed. Building checks every frame and label."""
    home = cache_root / _hash(str(site.folder.resolve()), size)
    folder = home / _hash(_LAYOUT, site.classes, *(_stamp(site, frame) for frame in site.frames))
    cache_root.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(home, ignore_errors=True)
            with staged_folder(folder) as stage:
                _build(site, size, stage)
        shape = (len(site.frames), size[1], size[0], 4)
        pixels = np.memmap(folder / "pixels", np.uint8, "r", shape=shape) if site.frames else np.empty(shape, np.uint8)
        shapes = np.load(folder / "shapes.npy")
        counts = [len(site.splits[split]) for split in SPLITS]
        digest = _hash((folder / "digest").read_text(), counts)
    splits = {
        split: CachedSplit(site.splits[split], pixels[end - count : end], shapes[end - count : end])
        for split, count, end in zip(SPLITS, counts, accumulate(counts), strict=True)
    }
    return CachedSite(site, splits, digest)


def _build(site: Site, size: Size, folder: Path) -> None:
    digest = hashlib.sha256()
    problems, found, shapes = [], [], []
    with (folder / "pixels").open("wb") as file:
        for frame in site.frames:
            try:
                pixels, shape, values = _resized(site, frame, size)
            except FedsegError as error:
                problems.append(str(error))
                continue
            found.append((frame, values))
            shapes.append(shape)
            content = pixels.tobytes()
            file.write(content)
            digest.update(frame.annotation.encode() + content + repr(frame.boxes or "").encode())
    refuse_if_any(f"{site.folder} has files that cannot be used:", problems or label_problems(site, found))
    np.save(folder / "shapes.npy", np.array(shapes, np.int32))
    (folder / "digest").write_text(digest.hexdigest())


def _resized(site: Site, frame: Frame, size: Size) -> tuple[np.ndarray, tuple[int, ...], frozenset[int]]:
    """The cached pixels, the stored shape, and the values that the label held before shrinking could lose any."""
    image, label = read_checked(site, frame)
    pixels = np.full((size[1], size[0], 4), UNLABELLED, np.uint8)
    pixels[..., :3] = resize_frame(image, size)
    if label is not None:
        pixels[..., 3] = resize_label(label, size, frame.annotation.is_sparse)
    return pixels, image.shape[:2], values_in(label)


def _stamp(site: Site, frame: Frame) -> str:
    paths = [site.folder / name for name in (frame.image, frame.label) if name]
    stats = [path.stat() for path in paths if path.exists()]  # Building names the missing ones.
    return repr(
        (frame.image, frame.label, frame.annotation.value, frame.boxes, [(s.st_size, s.st_ctime_ns) for s in stats])
    )


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
