PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := AWS_EC2_METADATA_DISABLED=true $(BIN)/python -m pytest
# Tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint quick integration unit pythons e2e soak tools bench bench-trees bench-formats generate clean

demo: $(VENV)/.installed  ## Count the words of the sample text on this machine.
	$(BIN)/kubereduce run examples/wordcount.py --input examples/data/text --output-format text

# The cluster's tests mostly wait, so those that need only a processor run beside them.
test: lint integration pythons  ## Everything that CI runs.
	$(MAKE) --jobs=2 e2e unit

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: $(VENV)/.installed tools  ## The tests that need no cluster.
	$(PYTEST) -n auto --dist loadfile tests/unit tests/simulation tests/integration

integration: $(VENV)/.installed tools
	$(PYTEST) -n auto --dist loadfile tests/integration

unit: $(VENV)/.installed
	nice -n 19 env $(PYTEST) --quiet tests/unit tests/simulation

pythons: $(VENV)/.installed  ## The tests that depend on Python's version, on the oldest and the newest that the package admits.
	AWS_EC2_METADATA_DISABLED=true tests/pythons.sh 3.11 3.14

e2e: $(VENV)/.installed tools  ## The tests on a real cluster.
	AWS_EC2_METADATA_DISABLED=true $(BIN)/python -m tests.e2e

soak: $(VENV)/.installed tools  ## Random programs, simulated faults, then chaos and load on a real cluster. Not run by CI.
	$(BIN)/python -m tests.programs --count 100000 --processes 0
	$(BIN)/python -m tests.simulation --schedules 10000
	$(PYTEST) --capture=no tests/soak

tools:
	tests/e2e/cluster/install.sh

bench: $(VENV)/.installed tools  ## Time every job beside its peers, trees aside (see bench-trees). Pass options in BENCH.
	$(BIN)/python -m benchmarks $(BENCH)

bench-trees: $(VENV)/.installed  ## Time decision trees beside their peers.
	$(BIN)/python -m benchmarks.tree $(BENCH)

bench-formats: $(VENV)/.installed  ## Time each reader and writer of tables beside DuckDB or pyarrow, on 1 GB.
	$(BIN)/python -m benchmarks.formats $(BENCH)

generate: $(VENV)/.installed  ## Rewrite the CRDs and the resource reference from the spec.
	$(BIN)/python -m kubereduce.spec.generate

clean:
	rm -rf $(VENV) .venv-* .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
