PYTHON ?= python3
BUDGET ?= 2m
WORKSPACE ?= $(if $(DATA),.,sample-workspace)
BIN := .venv/bin

.PHONY: run test lint

# The commands that `prepare` offers must run without the environment being activated.
run: export KIT_PYTHON := $(BIN)/python
# With DATA=dir, the competition's files; without it, the bundled sample in a workspace of its own.
run: .venv/installed
	$(if $(DATA),,$(BIN)/python -m kit.prepare --sample --workspace "$(WORKSPACE)")
	$(BIN)/python -m kit.auto --budget $(BUDGET) $(if $(DATA),--data "$(patsubst ~/%,$(HOME)/%,$(DATA))") --workspace "$(WORKSPACE)"

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# pip would byte-compile on one core. A few packages ship files that do not compile, which is harmless.
.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.txt
	$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib || true
	touch $@
