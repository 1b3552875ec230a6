"""Learning from labels that can be trusted, whether they cover a frame or only a few strokes of it."""

from torch import Tensor

from fedseg.learning.learners.base import Learner
from fedseg.learning.losses import cross_entropy


class Supervised(Learner):
    def loss(self, logits: Tensor, targets: Tensor, progress: float) -> Tensor:
        return cross_entropy(logits, targets)


class PartialCrossEntropy(Supervised):
    """The paper's name for the same loss on scribbles, where most pixels are unlabelled and so left out."""
