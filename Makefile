PYTHON ?= python3
BIN := .venv/bin
NODE := examples/cluster/node
NODE_EXTRAS := gcp mlflow pretrained tensorboard wandb
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install demo test test-integration test-gpu test-faults test-cluster test-scaling \
	test-hosts test-node-setup test-install lint test-models bench-setup bench lock

install: .venv/.installed

demo: install
	$(BIN)/consweep run digits

test: .venv/.installed-dev
	$(PYTEST) $(addprefix --ignore=tests/,integration gpu faults cluster install)

# Without the models, the tests that need real pretrained weights are skipped.
test-integration: .venv/.installed-dev
	-@$(MAKE) --no-print-directory test-models
	$(PYTEST) tests/integration

test-gpu: .venv/.installed-dev
	$(BIN)/pytest tests/gpu

test-faults: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 tests/faults

# Needs Linux and root. The script names any program that is missing.
# Side by side on two cores, the two clusters' nodes time out as they start.
test-cluster: test-scaling test-hosts

test-scaling: .venv/.installed-dev
	tests/cluster/in-namespaces $(BIN)/pytest tests/cluster/test_autoscaler.py

test-hosts: .venv/.installed-dev
	tests/cluster/in-namespaces $(BIN)/pytest tests/cluster --ignore=tests/cluster/test_autoscaler.py

# The hosts reach no index, so this first fetches what a node would: uv, and 3 GB of packages.
test-node-setup: PACKAGES := $(CURDIR)/.venv/node-packages
test-node-setup: .venv/.installed-dev
	$(BIN)/pip download --quiet --dest $(PACKAGES) $$(grep -o 'uv==.*' $(NODE)/install.sh)
	$(BIN)/uv pip install --quiet --cache-dir $(PACKAGES)/cache --target $(PACKAGES)/site \
	  --no-deps -r $(NODE)/requirements.txt
	CONSWEEP_TESTS_PACKAGES=$(PACKAGES) tests/cluster/in-namespaces $(BIN)/pytest \
	  tests/cluster/test_aws.py tests/cluster/test_ray_up.py -k 'spot_gpu_worker or laptop'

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
	echo hatchling | $(BIN)/uv pip compile --quiet pyproject.toml - $(NODE_EXTRAS:%=--extra %) \
	  --constraints .venv/tested.txt --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
	  --no-annotate --custom-compile-command "make lock" -o $(NODE)/requirements.txt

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
