import numpy as np
import pytest

from fedseg.data.demo import SITES, draw_scene


@pytest.mark.parametrize("look", [look for look, _ in SITES])
def test_no_rule_on_colour_alone_solves_the_scenes(look):
    random = np.random.default_rng(0)
    images, masks = map(np.array, zip(*(draw_scene(look, number % 2 + 1, random) for number in range(12)), strict=True))
    # The best such rule there is: each colour goes to the class that it most often has in these very frames.
    colours = (images // 16).astype(int) @ (256, 16, 1)
    instrument = np.bincount(colours.ravel(), masks.ravel()) > np.bincount(colours.ravel()) / 2
    predicted, truth = instrument[colours], masks > 0
    assert ((predicted & truth).sum(axis=(1, 2)) / (predicted | truth).sum(axis=(1, 2))).mean() < 0.7
