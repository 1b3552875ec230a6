"""A federation worked out in one process, with no FLARE: what the simulator and the kits must arrive at."""

import numpy as np
import torch

from fedseg.data.cache import cache_site
from fedseg.data.site import Site
from fedseg.learning.segmenter import Segmenter
from fedseg.learning.training import Trainer
from fedseg.model_file import ModelSpec


def federate(plan, folders, cache, absent=()):
    """The aggregate of every round, by its number. `absent` lists (site, round) pairs to leave out."""
    model = Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"), plan.seed)
    splits = {
        name: cache_site(Site.read(path), plan.image_size, cache).splits["training"] for name, path in folders.items()
    }
    states = {name: {} for name in splits}
    models = {0: model.weights()}
    for number in range(1, plan.rounds + 1):
        start = models[number - 1]
        present = sorted(name for name in splits if (name, number) not in absent)
        frames = sum(len(splits[name].frames) for name in present)
        total = {key: value.astype(np.float64) for key, value in start.items()}
        for name in present:
            outcome = Trainer(plan, model, splits[name], name).train_round(number, start, states[name])
            states[name] = outcome.state
            for key in total:
                total[key] += len(splits[name].frames) / frames * (outcome.weights[key] - start[key]).astype(np.float64)
        models[number] = {key: value.astype(np.float32) for key, value in total.items()}
    return models
