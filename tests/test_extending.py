"""docs/extending.md, followed to the letter in a copy of the package."""

import re
import shutil

import pytest

from tests.support import REPOSITORY, results_in, run, set_flags, toy_site


@pytest.mark.flare
def test_the_pages_learner_network_and_rule_train(tmp_path):
    page = (REPOSITORY / "docs/extending.md").read_text()
    shutil.copytree(REPOSITORY / "custom/fedseg", tmp_path / "custom/fedseg")
    for path, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / path).write_text(code)
    catalog = tmp_path / "custom/fedseg/catalog.py"
    for table, line in re.findall(r"Add to `(\w+)`: `(.+)`", page):
        catalog.write_text(catalog.read_text().replace(f"\n{table} = {{", f"\n{table} = {{{line}"))
    toy_site(tmp_path / "sites/a", ["noisy"] * 4)
    toy_site(tmp_path / "sites/b", 16)

    settings = set_flags(rounds=1, learners={"noisy": "smoothed"}, network="segresnet", aggregation="square-root")
    options = ["--data", tmp_path / "sites", "--out", tmp_path / "run", *settings]
    run("fedseg", "simulate", "fedseg", *options, PYTHONPATH=tmp_path / "custom")
    results = results_in(tmp_path / "run")
    assert results["sites"]["a"]["learners"] == {"noisy": "smoothed"}
    assert results["rounds"][0]["weights"] == pytest.approx({"a": 1 / 3, "b": 2 / 3})
