import pytest
import torch

from fedseg.data.cache import cache_site
from fedseg.learning.evaluation import evaluate
from fedseg.learning.segmenter import Segmenter
from fedseg.learning.training import Trainer
from fedseg.model_file import ModelSpec, encode_model
from tests.support import toy_plan, toy_site


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model file that finds the toy sites' bars, its site, and the IoU that a run would report."""
    root = tmp_path_factory.mktemp("model")
    plan = toy_plan(rounds=1, local_epochs=25, learning_rate=1e-2)
    data = cache_site(toy_site(root / "site", 8, test=3), plan.image_size, root / "cache")
    model = Segmenter(ModelSpec.from_plan(plan), torch.device("cpu"))
    outcome = Trainer(plan, model, [data.splits["training"]], "site").train_round(1, model.weights(), {})
    (root / "model.safetensors").write_bytes(encode_model(model.spec, outcome.weights))
    return root / "model.safetensors", data.site, evaluate(model, data, "test").mean("iou")


@pytest.fixture(scope="session")
def command():
    """Runs `fedseg` in this process, which has paid for torch already. Gives what it printed."""
    from typer.testing import CliRunner

    from fedseg.cli import app

    def run(*arguments):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
