"""Learning from unlabelled frames by weak-to-strong pseudo-labels (Sohn et al., 2020; Yang et al., 2023)."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fedseg.data.site import UNLABELLED
from fedseg.learning.augmentation import drop_features, jitter_colours
from fedseg.learning.examples import Examples
from fedseg.learning.learners.mean_teacher import MeanTeacher

CONFIDENCE = 0.95
STRONG_JITTER = STRONG_DROPOUT = 0.5


class PseudoLabel(MeanTeacher):
    """What the teacher is sure of becomes the label of a harder view: pasted together, recoloured, and thinned."""

    def prepare(self, examples: Examples, random: np.random.Generator) -> Examples:
        mixed = super().prepare(examples, random)
        confidence, classes = mixed.labels.max(dim=1)
        labelled = replace(mixed, labels=torch.where(confidence >= CONFIDENCE, classes, UNLABELLED))
        return drop_features(jitter_colours(labelled, STRONG_JITTER, random), STRONG_DROPOUT, random)

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        return self.plan.pseudo_label_weight * min(1, 2 * progress) * self.mask_loss(logits, examples)
