"""An epoch's batches: which frames go together, and how they are augmented."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from math import ceil

import numpy as np

from fedseg.data.cache import CachedSplit
from fedseg.data.site import Annotation


@dataclass(frozen=True)
class Batch:
    pixels: np.ndarray  # As in the cache.
    rows: dict[Annotation, slice]  # Frames of one kind lie side by side.


def steps_per_epoch(frames: int, batch_size: int) -> int:
    return ceil(frames / batch_size)


def batches(
    split: CachedSplit, batch_size: int, random: np.random.Generator, ignored: Collection[Annotation] = ()
) -> Iterator[Batch]:
    """An endless run of flipped batches, all of one size: a short one is filled from the next shuffle.

    Where a site has both, half of a batch is labelled frames, repeated as needed, and half unlabelled.
    """
    used = [(index, frame) for index, frame in enumerate(split.frames) if frame.annotation not in ignored]
    labelled = [index for index, frame in used if frame.is_labelled]
    unlabelled = [index for index, frame in used if not frame.is_labelled]
    size = min(batch_size, len(used))
    if labelled and unlabelled:
        half = min(max(1, size // 2), len(unlabelled))  # One forgotten mask must not fill half of every batch.
        draws = [(_shuffles(labelled, random), max(1, size - half)), (_shuffles(unlabelled, random), half)]
    else:
        draws = [(_shuffles(labelled or unlabelled, random), size)]
    while True:
        drawn = sorted(
            (split.frames[index].annotation, index) for pool, count in draws for index in islice(pool, count)
        )
        rows, start = {}, 0
        for kind, group in groupby(kind for kind, _ in drawn):
            rows[kind] = slice(start, start := start + len(list(group)))
        yield Batch(_flipped(split.pixels[[index for _, index in drawn]], random), rows)


def _shuffles(indices: Sequence[int], random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(indices)


def _flipped(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    words = pixels.view(np.uint32)  # Moves a pixel's four bytes as one, which is several times faster.
    for axis in (1, 2):
        chosen = random.random(len(words)) < 0.5
        words[chosen] = np.flip(words[chosen], axis)
    return pixels
