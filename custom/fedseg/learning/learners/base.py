"""What the training loop asks of a learner."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from fedseg.learning.segmenter import Segmenter
from fedseg.plan import Plan


class Learner(ABC):
    """Turns the frames of one kind in a batch into a loss. Only `loss` is required."""

    def __init__(self, plan: Plan, model: Segmenter) -> None:
        self.plan = plan
        self.model = model

    def start_round(self, state: dict[str, Tensor]) -> None:
        """Called once the model holds the global weights, with the last round's `state()`: empty at first."""
        return

    def prepare(self, images: Tensor, labels: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The images that the model is to see, and the targets that `loss` will get."""
        return images, labels

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor, progress: float) -> Tensor:
        """`progress` is the share of the whole run's epochs that are done."""

    def after_step(self) -> None:
        return

    def state(self) -> dict[str, Tensor]:
        """What must survive until the next round."""
        return {}
