"""Telling a binary mask that JPEG or resizing has softened from a mask with several classes."""

from collections.abc import Collection

import cv2
import numpy as np

from fedseg_prep.masks.values import COLOUR, Mask

EDGE = 3
JPEG_BLOCK = 8
FEW_VALUES = 8


def is_smoothed(mask: Mask, found: Collection[int]) -> bool:
    """Whether the mask is black and white, but for greys along its edges. `found` are its values."""
    highest = max(found)
    white = _white(highest)
    if mask.is_indexed or not 7 / 8 * white < highest < COLOUR or set(found) <= {0, white}:
        return False
    values = np.ascontiguousarray(mask.values)
    dark, bright = values < white / 8, values > 7 / 8 * white
    mid_grey = ~dark & ~bright

    def hugs_the_edge(pixels: np.ndarray, reach: int) -> bool:
        square = np.ones((2 * reach + 1,) * 2, np.uint8)
        return all(cv2.dilate(side.view(np.uint8), square)[pixels].all() for side in (dark, bright))

    if mask.is_jpeg:  # Its ringing reaches across a block, but stays faint.
        middle = (values > white / 4) & (values < 3 / 4 * white)
        return hugs_the_edge(middle, EDGE) and hugs_the_edge(mid_grey, JPEG_BLOCK)
    if not hugs_the_edge(mid_grey, EDGE):
        return False
    # Nearly black or white can be a class too, as in 0/1/255. It passes as the tail of a true gradient, or as specks.
    nearly = ~mid_grey & (values > 0) & (values < white)
    if len(found) > FEW_VALUES:
        return bool(mid_grey.any()) or hugs_the_edge(nearly, 2 * JPEG_BLOCK)
    are_specks = 1 not in found and nearly.sum() < bright.sum() / 4
    return bool(are_specks) and hugs_the_edge(nearly, JPEG_BLOCK)


def cut_at_middle(values: np.ndarray) -> np.ndarray:
    white = _white(values.max())
    return (values > white // 2).astype(values.dtype) * white


def _white(highest: int) -> int:
    return 255 if highest <= 255 else 65535
