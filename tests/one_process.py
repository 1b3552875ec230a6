"""A federation worked out in one process, with no FLARE: what the simulator and the kits must arrive at."""

import numpy as np
import torch

from fedseg.data.cache import cache_site
from fedseg.data.site import Site
from fedseg.learning.features import with_features
from fedseg.learning.pretrained import first_weights
from fedseg.learning.segmenter import Segmenter
from fedseg.learning.training import Trainer
from fedseg.learning.tuning import Tuning
from fedseg.learning.uncertainty import measure
from fedseg.model_file import ModelSpec, digest_of


def federate(plan, folders, cache, absent=()):
    """The aggregate of every round, by its number. `absent` lists (site, round) pairs to leave out."""
    model = Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"), plan.seed)
    sites = {name: cache_site(Site.read(path), plan.cache_size, cache) for name, path in sorted(folders.items())}
    first, frozen = first_weights(plan)
    model.load_frozen(frozen)
    if plan.caches_features:
        bfloat16 = Tuning.choose(plan, model.device, 1).bfloat16
        sites = {name: with_features(site, model, digest_of(frozen), bfloat16, cache) for name, site in sites.items()}
    frames = {
        name: sum(
            (plan.weighting == "frames" or frame.is_labelled) and plan.learners[frame.annotation] != "ignore"
            for frame in site.splits["training"].frames
        )
        for name, site in sites.items()
    }
    weights = {name: count / sum(frames.values()) for name, count in frames.items()}
    states = {name: {} for name in sites}
    models = {0: first}

    def uncertainties(name, of):
        model.load_weights(of)
        split = "validation" if sites[name].splits["validation"].frames else "training"
        return measure(model, sites[name], split, list(range(len(sites[name].splits[split].frames))))

    for number in range(1, plan.rounds + 1):
        start, trained = models[number - 1], {}
        for name in (name for name in sites if (name, number) not in absent):
            outcome = Trainer(plan, model, [sites[name].splits["training"]], name).train_round(
                number, start, states[name]
            )
            states[name], trained[name] = outcome.state, outcome.weights
        models[number] = average(start, trained, weights)
        if plan.aggregation == "fedevi":
            raised = {
                name: weights[name] + uncertainties(name, models[number])[0] / uncertainties(name, own)[1]
                for name, own in trained.items()
            }
            held = sum(weights[name] for name in trained)
            weights |= {name: held * weight / sum(raised.values()) for name, weight in raised.items()}
            models[number] = average(start, trained, weights)
    return models


def average(start, trained, weights):
    total = {key: value.astype(np.float64) for key, value in start.items()}
    for name, own in trained.items():
        share = weights[name] / sum(weights[site] for site in trained)
        for key in total:
            total[key] += share * (own[key] - start[key]).astype(np.float64)
    return {key: value.astype(np.float32) for key, value in total.items()}
