import json

import pytest

from fedseg.errors import FedsegError
from tests.support import toy_site


def test_the_test_split_scores_as_it_did_in_the_run(trained, command, tmp_path):
    model, site, scored_iou = trained
    printed = command("evaluate", model, site.folder, "--split", "test", "--json", tmp_path / "new/scores.json")
    written = json.loads((tmp_path / "new/scores.json").read_text())
    assert written["scores"]["iou"] == pytest.approx(scored_iou)
    assert list(written["splits"]) == ["test"]
    assert f"{scored_iou:.3f}" in printed


def test_by_default_every_full_mask_counts_and_no_other_label(trained, command, tmp_path):
    toy_site(tmp_path / "site", ["full", "noisy", "scribble", "none"], test=2, seed=1)
    command("evaluate", trained[0], tmp_path / "site", "--json", tmp_path / "scores.json")
    written = json.loads((tmp_path / "scores.json").read_text())
    training, test = written["splits"].values()
    assert (training["frames"], test["frames"], written["scores"]["frames"]) == (1, 2, 3)
    assert written["scores"]["iou"] == pytest.approx((training["iou"] + 2 * test["iou"]) / 3)


@pytest.mark.parametrize(
    ("site", "options", "words"),
    [
        ({"training": 1, "classes": 3}, [], r"\[background, instrument\], but .* \[background, instrument, wrist\]"),
        ({"training": ["scribble"]}, [], "no full masks"),
        ({"training": 1}, ["--split", "test"], "Use --split training"),
    ],
)
def test_a_site_that_cannot_be_scored_is_refused(trained, command, tmp_path, site, options, words):
    toy_site(tmp_path, **site)
    with pytest.raises(FedsegError, match=words):
        command("evaluate", trained[0], tmp_path, *options)
