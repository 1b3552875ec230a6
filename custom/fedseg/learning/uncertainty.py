"""FedEvi's two uncertainties of a model on a site's frames."""

import numpy as np
import torch

from fedseg.data.cache import CachedSite
from fedseg.learning.evidence import uncertainties
from fedseg.learning.examples import Examples
from fedseg.learning.segmenter import Segmenter

_FRAMES_AT_ONCE = 8


@torch.no_grad()
def measure(model: Segmenter, data: CachedSite, split_name: str, indices: list[int]) -> tuple[float, float]:
    """The epistemic and the aleatoric uncertainty."""
    totals = np.zeros(2)
    for start in range(0, len(indices), _FRAMES_AT_ONCE):
        some = indices[start : start + _FRAMES_AT_ONCE]
        examples = Examples.load(data.splits[split_name], some, model.device)
        found = uncertainties(model.predict(examples.images, examples.features))
        totals += [len(some) * value.item() for value in found]
    epistemic, aleatoric = totals / len(indices)
    return float(epistemic), float(aleatoric)
