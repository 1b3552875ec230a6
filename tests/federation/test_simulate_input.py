"""What `fedseg simulate` refuses before it starts FLARE."""

import pytest

from fedseg.errors import FedsegError
from fedseg.federation.job import Job
from fedseg.federation.simulation import simulate
from tests.support import toy_plan, toy_site


def refusal(data, out):
    with pytest.raises(FedsegError) as raised:
        simulate(Job("toy", toy_plan()), out, data, None, lambda status: None)
    return str(raised.value)


def test_every_unfit_site_is_named_and_nothing_is_written(tmp_path):
    toy_site(tmp_path / "data/good", 1)
    toy_site(tmp_path / "data/three-classes", 1, classes=3)
    (tmp_path / "data/unmounted").mkdir()
    (tmp_path / "data/linked").symlink_to(tmp_path / "gone")
    message = refusal(tmp_path / "data", tmp_path / "run")
    assert all(
        words in message for words in ("[background, instrument, wrist]", "unmounted is empty", "linked is empty")
    )
    assert not (tmp_path / "run").exists()


def test_a_wrong_data_folder_never_means_demo_scenes(tmp_path):
    assert "is not a folder" in refusal(tmp_path / "gone", tmp_path / "run")
    assert "give the folder above it" in refusal(toy_site(tmp_path / "site", 1).folder, tmp_path / "run")


def test_another_runs_results_are_not_overwritten(tmp_path):
    (tmp_path / "model.safetensors").touch()
    assert "Give another --out" in refusal(None, tmp_path)
