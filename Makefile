# Each target creates the environment that it needs, under VENV.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SKYPILOT ?= skypilot>=0.14

.PHONY: demo test test-slurm test-skypilot fuzz benchmark

demo: $(VENV)/.core
	$(BIN)/jaxsym train --preset=prefix_sums --workdir=runs/demo

test: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -q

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
	$(BIN)/pip install --quiet --editable '.[peers]'
	$(BIN)/python -m benchmarks.regression
	$(BIN)/python -m benchmarks.interfaces

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
