"""Learning from labels that can be trusted, whether they cover a frame or only a few strokes of it."""

from torch import Tensor

from fedseg.learning.evidence import evidence_penalty
from fedseg.learning.examples import Examples
from fedseg.learning.learners.base import Learner
from fedseg.learning.losses import dice


class Supervised(Learner):
    """Cross-entropy; or, with the evidential head, FedEvi's own loss."""

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        if self.plan.is_evidential:
            return dice(logits, examples.labels) + evidence_penalty(logits, examples.labels, self.round_number)
        return self.mask_loss(logits, examples)


class PartialCrossEntropy(Learner):
    """For scribbles, where most pixels are unlabelled and so left out."""

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        return self.label_loss(logits, examples)
