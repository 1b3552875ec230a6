"""A trained model's masks for images."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fedseg.data.images import IMAGE_SUFFIXES, find_files, find_images, is_image, read_frame, write_png
from fedseg.data.overlay import overlay
from fedseg.data.resize import resize_frame
from fedseg.errors import FedsegError, refuse_if_any
from fedseg.files import staged_folder
from fedseg.imports import lasting_imports
from fedseg.model_file import read_model

if TYPE_CHECKING:
    from fedseg.learning.segmenter import Segmenter

OVERLAYS = "overlays"


class Model:
    """A trained model. `load_model` gives one."""

    def __init__(self, segmenter: "Segmenter") -> None:
        self._segmenter = segmenter
        self.classes = segmenter.spec.classes

    def predict(self, frame: np.ndarray) -> np.ndarray:
        """(H, W) class indices for an (H, W, 3) uint8 RGB frame of any size."""
        from fedseg.learning.examples import to_colours, upload

        model = self._segmenter
        images = to_colours(upload(resize_frame(frame, model.spec.image_size)[None], model.device))
        return model.masks(model.predict(images), [frame.shape[:2]])[0]


def load_model(path: Path, device: str = "auto") -> Model:
    spec, weights = read_model(path)
    # Only now, so that a wrong path is refused without the wait for torch and MONAI.
    with lasting_imports():
        from fedseg.learning.device import choose_device
        from fedseg.learning.segmenter import Segmenter

    segmenter = Segmenter(spec, choose_device(device))
    segmenter.load_model(weights, path)
    return Model(segmenter)


def predict_images(
    model_path: Path, source: Path, out: Path, overlays: bool, device: str, show: Callable[[int, int], None]
) -> int:
    """Write `<stem>.png`, class indices at the input's size, for every image. Returns how many."""
    images = _images_by_output(source)
    with staged_folder(out) as stage:
        model = load_model(model_path, device)
        problems = []
        for done, (name, path) in enumerate(images.items(), 1):
            try:
                frame = read_frame(path)
            except FedsegError as error:
                problems.append(str(error))
            if not problems:
                mask = model.predict(frame)
                write_png(stage / name, mask)
                if overlays:
                    write_png(stage / OVERLAYS / name, overlay(frame, mask))
            show(done, len(images))
        refuse_if_any("Nothing was written, because some images cannot be read:", problems)
    return len(images)


def other_files(source: Path) -> list[Path]:
    """What a folder holds that gets no mask, litter apart."""
    return [path for path in find_files(source) if not is_image(path)] if source.is_dir() else []


def _images_by_output(source: Path) -> dict[Path, Path]:
    """Sub-folders are kept, since patients often share frame names."""
    if not source.exists():
        raise FedsegError(f"{source} does not exist. Give an image, or a folder of images.")
    root, paths = (source, find_images(source)) if source.is_dir() else (source.parent, [source])
    if not paths:
        raise FedsegError(f"{source} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    by_output = defaultdict(list)
    for path in paths:
        by_output[path.relative_to(root).with_suffix(".png")].append(path)
    refuse_if_any(
        "These images would share one mask. Rename or move one of each:",
        [" and ".join(map(str, clash)) for clash in by_output.values() if len(clash) > 1],
    )
    return {name: path for name, [path] in by_output.items()}
