"""A frozen encoder's output, worked out once for each frame and kept on disk. It is nearly all of the cost."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from fedseg.data.cache import CachedSite, CachedSplit
from fedseg.data.images import read_frame
from fedseg.data.resize import resize_frame
from fedseg.learning.examples import to_colours, upload
from fedseg.learning.segmenter import Segmenter


def with_features(data: CachedSite, model: Segmenter, frozen_digest: str, bfloat16: bool, folder: Path) -> CachedSite:
    """Files are named after all that decides their content, so sites and runs can share `folder`."""
    width, height = model.spec.image_size
    home = folder / f"{frozen_digest[:16]}-{width}x{height}-{model.device.type}{'-bfloat16' * bfloat16}"
    home.mkdir(parents=True, exist_ok=True)

    def load(split: CachedSplit, indices: Sequence[int]) -> np.ndarray:
        """(N, h, w, C) bfloat16, as int16: NumPy has no such type."""
        paths = [home / f"{hashlib.sha1(split.pixels[index, ..., :3].tobytes()).hexdigest()}.npy" for index in indices]
        for index, path in zip(indices, paths, strict=True):
            if not path.exists():
                frame = resize_frame(read_frame(data.site.folder / split.frames[index].image), (width, height))
                with torch.autocast(model.device.type, torch.bfloat16, enabled=bfloat16):
                    [features] = model.encode(to_colours(upload(frame[None], model.device)))
                _save(path, features.permute(1, 2, 0).bfloat16().view(torch.int16).cpu().numpy())
        return np.stack([np.load(path, mmap_mode="r") for path in paths])

    splits = {name: replace(split, features=partial(load, split)) for name, split in data.splits.items()}
    return replace(data, splits=splits)


def _save(path: Path, array: np.ndarray) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}.npy")  # Another run may be at the same frame.
    with unfinished.open("wb") as file:
        np.save(file, array)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
