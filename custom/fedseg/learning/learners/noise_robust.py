"""Learning from sloppy masks."""

from torch import Tensor

from fedseg.learning.examples import Examples
from fedseg.learning.learners.base import Learner
from fedseg.learning.losses import noise_robust_dice, ramp_up


class NoiseRobust(Learner):
    """Cross-entropy, and a noise-robust Dice term that fades over the run."""

    def weight(self, progress: float) -> float:
        return self.plan.noise_robust_weight * (1 - ramp_up(progress))

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        return self.mask_loss(logits, examples) + self.weight(progress) * noise_robust_dice(logits, examples.labels)
