"""Reading a site's frames and labels, and refusing those that do not fit its data list."""

import numpy as np

from fedseg.data.images import read_frame, read_label
from fedseg.data.site import UNLABELLED, Frame, Site
from fedseg.errors import FedsegError


def read_checked(site: Site, frame: Frame) -> tuple[np.ndarray, np.ndarray | None]:
    """A frame's pixels, and its label unless it has none."""
    image = read_frame(site.folder / frame.image)
    if not frame.is_labelled:
        return image, None
    path = site.folder / str(frame.label)
    label = read_label(path)
    if label.shape != image.shape[:2]:
        raise FedsegError(
            f"{path} is {label.shape[1]}x{label.shape[0]}, but {frame.image} is {image.shape[1]}x{image.shape[0]}. "
            "Export both at one size, and import them again."
        )
    unknown = np.unique(label[(label >= len(site.classes)) & (label != UNLABELLED)])
    if unknown.size:
        raise FedsegError(
            f"{path} holds {', '.join(map(str, unknown[:10]))}, but the site has only classes 0 to "
            f"{len(site.classes) - 1}. Import it with `fedseg-prep`, which maps values to classes."
        )
    return image, label
