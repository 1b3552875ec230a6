"""A label painted over its frame, for people to look at."""

import numpy as np

from fedseg.data.site import UNLABELLED


def overlay(image: np.ndarray, label: np.ndarray, sparse: bool = False) -> np.ndarray:
    """Tint each foreground class. With `sparse`, strokes are drawn solid, the background's too."""
    painted = image.copy()
    drawn = (label != UNLABELLED) & ((label > 0) | sparse)
    painted[drawn] = painted[drawn] // 2 + np.array([0, 127, 64], np.uint8)
    return painted
