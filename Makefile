PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := AWS_EC2_METADATA_DISABLED=true $(BIN)/python -m pytest

.PHONY: demo test lint quick e2e tools bench generate clean

demo: $(VENV)/.installed  ## Count the words of the sample text on this machine.
	$(BIN)/kubereduce run examples/wordcount.py --input examples/data/text --output-format text

test: lint quick e2e  ## Everything that CI runs.

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: $(VENV)/.installed tools  ## The tests that need no cluster.
	$(PYTEST) -n auto --dist loadfile tests/unit tests/integration

e2e: $(VENV)/.installed tools  ## The tests on a real cluster.
	$(PYTEST) tests/e2e

tools:
	tests/e2e/cluster/install.sh

bench: $(VENV)/.installed  ## Time every job beside its peers. Pass options in BENCH.
	$(BIN)/python -m benchmarks $(BENCH)

generate: $(VENV)/.installed  ## Rewrite the CRDs and the resource reference from the spec.
	$(BIN)/python -m kubereduce.spec.generate

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
