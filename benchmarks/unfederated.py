"""The same training with no FLARE: one float32 process on all cores, with channels-last and fused Adam.

It borrows fedseg's loop, cache, allocator settings and quicker PReLU, so it is harder to beat than a plain program.
`python unfederated.py DATA WORK KEY=VALUE...`
"""

import sys
from pathlib import Path

import torch

from fedseg.data.cache import cache_site
from fedseg.data.site import Site
from fedseg.learning.evaluation import evaluate
from fedseg.learning.segmenter import Segmenter
from fedseg.learning.training import State, Trainer
from fedseg.model_file import ModelSpec
from fedseg.plan import PRESETS, Plan
from fedseg.scores import pool


def main(data: Path, work: Path, overrides: list[str]) -> None:
    plan = Plan.read(PRESETS / "fedseg.yml", [*overrides, "precision=float32", "compile=false"])
    sites = {path.name: cache_site(Site.read(path), plan.image_size, work) for path in sorted(data.iterdir())}
    frames = {name: len(site.splits["training"].frames) for name, site in sites.items()}
    model = Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"), plan.seed)
    trainers = {name: Trainer(plan, model, [site.splits["training"]], name) for name, site in sites.items()}
    states: dict[str, State] = {name: {} for name in sites}
    weights = model.weights()
    for number in range(1, plan.rounds + 1):
        outcomes = {name: trainers[name].train_round(number, weights, states[name]) for name in sites}
        states = {name: outcome.state for name, outcome in outcomes.items()}
        weights = {
            key: sum(frames[name] * outcomes[name].weights[key] for name in sites) / sum(frames.values())
            for key in weights
        }
    model.load_weights(weights)
    print(pool(evaluate(model, site, "test") for site in sites.values()).scores(plan.classes).model_dump_json())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
