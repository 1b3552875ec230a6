"""Frames on the device, as learners see them."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor


@dataclass(frozen=True)
class Examples:
    images: Tensor  # (N, 3, H, W) colours in 0..1.
    labels: Tensor  # (N, H, W) class indices, 255 where unlabelled. A learner's `prepare` may put other targets here.

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.images[rows], self.labels[rows])
