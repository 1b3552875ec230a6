"""Frames and stored labels, to and from disk. Frames are (H, W, 3) RGB and labels (H, W), both uint8."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fedseg.errors import FedsegError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


def find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, in natural order, without the litter that file managers leave."""
    from natsort import natsorted

    return natsorted(p for p in folder.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith("."))


def read_frame(path: Path) -> np.ndarray:
    """The frame as a viewer shows it."""
    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except OSError as error:
        raise FedsegError(f"{path} cannot be read ({error}). Export it again.") from error


def read_label(path: Path) -> np.ndarray:
    """A site folder's label: class indices, 255 where unlabelled."""
    try:
        with Image.open(path) as image:
            return np.asarray(image)
    except OSError as error:
        raise FedsegError(f"{path} cannot be read ({error}). Import the site again.") from error


def write_png(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, format="PNG", compress_level=1)
