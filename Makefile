PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-faults test-cluster test-install lint test-models \
	bench-setup bench lock

install: .venv/.installed

demo: install
	$(BIN)/consweep run digits

# Without the models, the tests that need real pretrained weights are skipped.
test: .venv/.installed-dev
	-@$(MAKE) --no-print-directory test-models
	$(BIN)/pytest --ignore=tests/faults --ignore=tests/cluster --ignore=tests/install

test-faults: .venv/.installed-dev
	$(BIN)/pytest tests/faults

# Needs Linux and root. The script names any program that is missing.
test-cluster: .venv/.installed-dev
	tests/cluster/in-namespaces $(BIN)/pytest tests/cluster

test-install: .venv/.installed-dev
	$(BIN)/pytest tests/install

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the versions in .venv, which the tests have run on, for a cluster's nodes.
lock: .venv/.installed-dev
	$(BIN)/pip freeze --all --exclude-editable > .venv/tested.txt
	echo hatchling | $(BIN)/uv pip compile --quiet pyproject.toml - --extra gcp --extra pretrained \
	  --constraints .venv/tested.txt --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
	  --no-annotate --custom-compile-command "make lock" -o examples/cluster/node/requirements.txt

bench-setup: .venv/.installed-bench

# Its last line is the figures, as JSON. See docs/performance.md.
bench:
	@test -e .venv/.installed-bench || { echo "Run 'make bench-setup' first." >&2; exit 2; }
	@$(BIN)/python benchmarks/bench.py

# Fetched here, so that the tests themselves never leave the machine.
test-models: .venv/.installed-dev
	$(BIN)/python tests/pretrained_models.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing consweep and its dependencies into .venv; torch makes this take minutes."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing consweep and its test tools into .venv; torch makes this take minutes."
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[bench]'
	@touch $@ .venv/.installed
