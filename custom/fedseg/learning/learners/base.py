"""What the training loop asks of a learner."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from fedseg.learning.evidence import evidence_penalty
from fedseg.learning.examples import Examples
from fedseg.learning.losses import cross_entropy
from fedseg.learning.segmenter import Segmenter
from fedseg.plan import Plan


class Learner(ABC):
    """Turns the frames of one kind in a batch into a loss. Only `loss` is required."""

    def __init__(self, plan: Plan, model: Segmenter) -> None:
        self.plan = plan
        self.model = model
        self.round_number = 1

    def start_round(self, state: dict[str, Tensor]) -> None:
        """Called once the model holds the global weights, with the last round's `state()`: empty at first."""
        return

    def prepare(self, examples: Examples, random: np.random.Generator) -> Examples:
        """What the model is to see, and `loss` to get."""
        return examples

    @abstractmethod
    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        """`progress` is the share of the whole run's epochs that are done."""

    def label_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy on the labelled pixels, with what the plan adds to it."""
        loss = cross_entropy(logits, labels)
        if self.plan.is_evidential:
            loss = loss + evidence_penalty(logits, labels, self.round_number)
        return loss

    def after_step(self) -> None:
        return

    def state(self) -> dict[str, Tensor]:
        """What must survive until the next round."""
        return {}
