import json
import math

import pytest
import torch

from fedseg.learning.learners.mean_teacher import MeanTeacher
from fedseg.learning.learners.noise_robust import NoiseRobust
from fedseg.learning.losses import consistency, cross_entropy, noise_robust_dice
from fedseg.learning.segmenter import Segmenter
from fedseg.model_file import ModelSpec
from tests.support import SHARED, needs_shared, toy_plan

# Two pixels, with probabilities (0.75, 0.25) and (0.5, 0.5).
LOGITS = torch.tensor([[[[math.log(3), 0.0]], [[0.0, 0.0]]]])


@pytest.mark.parametrize(
    ("loss", "target", "expected"),
    [
        (cross_entropy, [[[0, 1]]], -(math.log(0.75) + math.log(0.5)) / 2),
        (cross_entropy, [[[1, 255]]], -math.log(0.25)),
        (cross_entropy, [[[255, 255]]], 0),
        (noise_robust_dice, [[[0, 1]]], (0.25**1.5 + 0.5**1.5) * (1 / 1.8125 + 1 / 1.3125) / 2),
        (noise_robust_dice, [[[255, 255]]], 0),
        (consistency, [[[[1.0, 0.5]], [[0.0, 0.5]]]], 0.25**2),
    ],
)
def test_losses_on_two_pixels(loss, target, expected):
    assert loss(LOGITS, torch.tensor(target)).item() == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def reference():
    return json.loads((SHARED / "reference/formulas.json").read_text())


@needs_shared
def test_losses_match_the_reference(reference):
    given = {name: torch.tensor(value) for name, value in reference["inputs"].items()}
    ours = {
        "cross_entropy": cross_entropy(given["logits"], given["mask"]),
        "partial_cross_entropy": cross_entropy(given["logits"], given["scribble"]),
        "consistency_mse": consistency(given["logits"], given["teacher_logits"].softmax(dim=1)),
        "noise_robust_dice": noise_robust_dice(given["logits"], given["mask"]),
    }
    for name, value in ours.items():
        assert value.item() == pytest.approx(reference[name], abs=1e-5), name


@needs_shared
@pytest.mark.parametrize(("learner", "name"), [(MeanTeacher, "consistency"), (NoiseRobust, "noise_robust")])
def test_ramps_match_the_reference(reference, learner, name):
    plan = toy_plan()
    weight = learner(plan, Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"))).weight
    for epoch, expected in reference[f"{name}_weight_of_200_epochs"].items():
        assert weight(int(epoch) / 200) == pytest.approx(expected, abs=1e-9)
