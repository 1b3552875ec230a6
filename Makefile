PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test quick lint jobs

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	touch $@

demo: install  ## Train four simulated hospitals on synthetic scenes.
	$(BIN)/fedseg simulate jobs/fedseg --out runs/demo

test: lint  ## Everything that CI runs, real FLARE processes included.
	$(BIN)/pytest --durations 10

quick: lint  ## For daily use: all but the tests that start FLARE.
	$(BIN)/pytest -m "not flare"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

jobs: install  ## Write jobs/ again from the presets.
	$(BIN)/python -c "from fedseg.federation.job import *; write_shipped_jobs(Path('jobs'))"
