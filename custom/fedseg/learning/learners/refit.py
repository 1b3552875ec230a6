"""Learning from masks that are drawn too wide or too narrow."""

from dataclasses import replace

import torch
from torch import Tensor

from fedseg.data.site import UNLABELLED
from fedseg.learning.examples import Examples
from fedseg.learning.learners.base import Learner
from fedseg.learning.morphology import grown


class Refit(Learner):
    """Asks of each mask whether it is the prediction as it stands, widened or narrowed, and undoes that."""

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        x = {}
        if progress >= x.get("start", 0.2):
            largest = max(1, round(x.get("reach", 0.03) * logits.shape[-1]))
            examples = replace(examples, labels=refitted(examples.labels, logits.detach(), largest, x))
        return self.mask_loss(logits, examples)


def refitted(labels: Tensor, logits: Tensor, largest: int, x: dict) -> Tensor:
    known = labels != UNLABELLED
    classes = (labels * known).byte()
    drawn, predicted = classes > 0, 1 - logits.softmax(dim=1)[:, 0]

    def misfit(explanation: Tensor) -> Tensor:
        return ((explanation - drawn.float()).square() * known).sum(dim=(1, 2))

    candidates, misfits = [labels], [x.get("keep", 0.9) * misfit(predicted)]
    for radius in range(max(1, round(largest * x.get("low", 0.7))), largest + 1):
        candidates.append(torch.where(grown(~drawn & known, radius), 0, classes).long())
        misfits.append(misfit(grown(predicted, radius)))
        widened = torch.where(drawn, classes, grown(classes, radius)).long()
        # Narrowing wipes out thin parts, so the mask cannot speak against them.
        candidates.append(torch.where((widened == 0) & (predicted > x.get("sure", 0.5)), UNLABELLED, widened))
        misfits.append(misfit(-grown(-predicted, radius)))
    best = torch.stack(misfits).argmin(dim=0)
    return torch.where(
        known, torch.stack(candidates)[best, torch.arange(len(labels), device=labels.device)], UNLABELLED
    )
