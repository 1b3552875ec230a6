"""The losses and the ramp of Zheng et al.

Logits and probabilities are (N, classes, H, W). Labels are (N, H, W) class indices, 255 where unlabelled; such
pixels give no gradient. No loss reads a value back from the device.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fedseg.data.site import UNLABELLED


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over labelled pixels, so partial cross-entropy too. Zero where there are none, not torch's NaN."""
    total = functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="sum")
    return total / (labels != UNLABELLED).sum().clamp(min=1)


def noise_robust_dice(logits: Tensor, labels: Tensor) -> Tensor:
    """sum |y - p|^1.5 / (sum (y^2 + p^2) + 1e-5), with both sums over the whole batch; the mean over classes."""
    classes = torch.arange(logits.shape[1], device=logits.device).view(1, -1, 1, 1)
    truth = (labels[:, None] == classes).to(logits.dtype)
    predicted = logits.softmax(dim=1) * (labels[:, None] != UNLABELLED)
    error = (truth - predicted).abs().pow(1.5).sum(dim=(0, 2, 3))
    return (error / ((truth + predicted.square()).sum(dim=(0, 2, 3)) + 1e-5)).mean()


def consistency(logits: Tensor, teacher_probabilities: Tensor) -> Tensor:
    """The squared difference in probability, summed over classes; the mean over pixels."""
    return (logits.softmax(dim=1) - teacher_probabilities).square().sum(dim=1).mean()


def ramp_up(progress: float) -> float:
    """exp(-5 (1 - t/T)^2), where `progress` is t/T: the share of the whole run's epochs that are done."""
    return math.exp(-5 * (1 - progress) ** 2)
