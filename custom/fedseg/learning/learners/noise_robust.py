"""Learning from sloppy masks."""

from torch import Tensor

from fedseg.learning.learners.base import Learner
from fedseg.learning.losses import cross_entropy, noise_robust_dice, ramp_up


class NoiseRobust(Learner):
    """Cross-entropy, and a noise-robust Dice term that fades over the run."""

    def weight(self, progress: float) -> float:
        return self.plan.noise_robust_weight * (1 - ramp_up(progress))

    def loss(self, logits: Tensor, targets: Tensor, progress: float) -> Tensor:
        return cross_entropy(logits, targets) + self.weight(progress) * noise_robust_dice(logits, targets)
