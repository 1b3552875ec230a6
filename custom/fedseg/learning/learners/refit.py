"""Learning from masks that are drawn too wide or too narrow."""

from dataclasses import replace

import torch
from torch import Tensor

from fedseg.data.site import UNLABELLED
from fedseg.learning.examples import Examples
from fedseg.learning.learners.base import Learner
from fedseg.learning.morphology import grown

START = 0.1  # Of the run. Before that the model knows too little to judge a mask.
LEAST_CHANGE, MOST_CHANGE = 0.025, 0.03  # In frame widths.


class Refit(Learner):
    """Asks of each mask whether it is the prediction as it stands, widened or narrowed, and undoes that."""

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        if progress >= START:
            least, most = (max(1, round(change * logits.shape[-1])) for change in (LEAST_CHANGE, MOST_CHANGE))
            examples = replace(examples, labels=refitted(examples.labels, logits.detach(), range(least, most + 1)))
        return self.mask_loss(logits, examples)


def refitted(labels: Tensor, logits: Tensor, radii: range) -> Tensor:
    known = labels != UNLABELLED
    classes = (labels * known).byte()
    drawn, predicted = classes > 0, 1 - logits.softmax(dim=1)[:, 0]

    def misfit(explanation: Tensor) -> Tensor:
        return ((explanation - drawn.float()).square() * known).sum(dim=(1, 2))

    candidates, misfits = [labels], [misfit(predicted)]
    for radius in radii:
        candidates.append(torch.where(grown(~drawn & known, radius), 0, classes).long())
        misfits.append(misfit(grown(predicted, radius)))
        widened = torch.where(drawn, classes, grown(classes, radius)).long()
        # Narrowing wipes out thin parts, so the mask cannot speak against them.
        candidates.append(torch.where((widened == 0) & (predicted > 0.5), UNLABELLED, widened))
        misfits.append(misfit(-grown(-predicted, radius)))
    best = torch.stack(misfits).argmin(dim=0)
    return torch.where(
        known, torch.stack(candidates)[best, torch.arange(len(labels), device=labels.device)], UNLABELLED
    )
