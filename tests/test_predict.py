import numpy as np
import pytest
import safetensors.numpy
import torch

from fedseg.data.cache import cache_site
from fedseg.data.images import read_frame, read_label, write_png
from fedseg.errors import FedsegError
from fedseg.inference import predict_images
from fedseg.learning.evaluation import evaluate
from fedseg.learning.metrics import overlap_scores
from fedseg.learning.segmenter import Segmenter
from fedseg.learning.training import Trainer
from fedseg.model_file import ModelSpec, encode_model
from tests.support import run, toy_plan, toy_site


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("model")
    plan = toy_plan(rounds=1, local_epochs=15, learning_rate=1e-2)
    data = cache_site(toy_site(root / "site", 4, test=3), plan.image_size, root / "cache")
    model = Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"))
    outcome = Trainer(plan, model, data.splits["training"], "site").train_round(1, model.weights(), {})
    (root / "model.safetensors").write_bytes(encode_model(model.spec, outcome.weights))
    return root / "model.safetensors", data.site, evaluate(model, data, "test").mean("iou")


def predict(model, images, out):
    return predict_images(model, images, out, False, "cpu", lambda done, total: None)


def test_the_command_gives_the_masks_that_were_scored(trained, tmp_path):
    model, site, scored_iou = trained
    run("fedseg", "predict", model, site.folder / "images", "--out", tmp_path / "a/b", "--overlays")
    ious = [
        overlap_scores(read_label(tmp_path / "a/b" / frame.source), read_label(site.folder / frame.label))["iou"]
        for frame in site.splits["test"]
    ]
    assert np.mean(ious) == pytest.approx(scored_iou, abs=1e-3)
    assert scored_iou > 0.5
    assert read_frame(tmp_path / "a/b/overlays" / site.frames[0].source).shape == (40, 56, 3)


def test_masks_keep_each_images_size_and_sub_folder(trained, tmp_path):
    for name, shape in [("x/1.PNG", (7, 90)), ("y/1.v2.png", (50, 20, 4))]:
        write_png(tmp_path / "in" / name, np.zeros(shape, np.uint8))
    assert predict(trained[0], tmp_path / "in", tmp_path / "out") == 2
    assert [read_label(tmp_path / "out" / name).shape for name in ("x/1.png", "y/1.v2.png")] == [(7, 90), (50, 20)]


@pytest.mark.parametrize(
    ("names", "words"), [(["b.png", "c.jpg"], r"(?s)b\.png.*c\.jpg"), (["a.jpg"], "share one mask")]
)
def test_bad_images_are_all_named_and_nothing_is_written(trained, tmp_path, names, words):
    write_png(tmp_path / "in/a.png", np.zeros((8, 8, 3), np.uint8))
    for name in names:
        (tmp_path / "in" / name).write_bytes(b"broken")
    with pytest.raises(FedsegError, match=words):
        predict(trained[0], tmp_path / "in", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("metadata", "words"),
    [(None, "not a fedseg model"), ({"format": "1"}, "not a fedseg model"), ({"format": "2"}, "Upgrade")],
)
def test_other_files_are_not_taken_for_models(tmp_path, metadata, words):
    safetensors.numpy.save_file({"w": np.zeros(1)}, tmp_path / "other.safetensors", metadata)
    with pytest.raises(FedsegError, match=words):
        predict(tmp_path / "other.safetensors", tmp_path, tmp_path / "out")
