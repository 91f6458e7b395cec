# Each target creates the environment that it needs, under VENV.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --system-certs --python $(VENV)
SKYPILOT ?= skypilot>=0.14

# uv leaves each module to be compiled at its first import, and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-slurm test-skypilot fuzz benchmark

demo: $(VENV)/.core
	$(BIN)/jaxsym train --preset=prefix_sums --workdir=runs/demo

test: SELECTION = -m 'not thorough'
test test-all: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -q $(SELECTION)

# Needs Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: $(VENV)/.dev
	$(BIN)/pytest -q tests/launch/under_slurm.py

# SkyPilot has an environment to itself, since it brings some fifty packages.
test-skypilot:
	$(PYTHON) -m venv $(VENV)-skypilot
	$(VENV)-skypilot/bin/pip install --quiet '$(SKYPILOT)'
	$(VENV)-skypilot/bin/python tests/launch/skypilot_schema.py

# Ten minutes for each parser.
fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.fuzz

benchmark: $(VENV)/.dev
	$(BIN)/python -m benchmarks.thinking
	$(BIN)/python -m benchmarks.mazes
	$(BIN)/python -m benchmarks.trainer
	$(BIN)/python -m benchmarks.translation
	$(BIN)/python -m benchmarks.pointers
	$(BIN)/python -m benchmarks.expressions
	$(BIN)/python -m benchmarks.calculus
	$(BIN)/python -m benchmarks.simplify
	$(INSTALL) --editable '.[peers]'
	$(BIN)/python -m benchmarks.regression
	$(BIN)/python -m benchmarks.interfaces

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.core: setup.cfg | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: setup.cfg | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@
