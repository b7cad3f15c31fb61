PYTHON ?= python3
BUDGET ?= 2m
WORKSPACE ?= $(if $(DATA),.,sample-workspace)
BIN := .venv/bin

.PHONY: run test lint

# With DATA=dir, the competition's files; without it, the bundled sample in a workspace of its own.
run: .venv/installed
	$(if $(DATA),,$(BIN)/python -m kit.prepare --sample --workspace "$(WORKSPACE)")
	$(BIN)/python -m kit.auto --budget $(BUDGET) $(if $(DATA),--data "$(patsubst ~/%,$(HOME)/%,$(DATA))") --workspace "$(WORKSPACE)"

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Skipping byte-compilation halves the time; Python compiles the few modules that are used.
.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.txt
	touch $@
