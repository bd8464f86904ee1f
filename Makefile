PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[rl,cluster,dev]"
	$(BIN)/python -m compileall -q formulations heuristics solvers rl evaluation
	touch $@

demo: install
	$(BIN)/cachegap compare placement-small routing-small delivery-small --seeds 3 --time-limit 5 --out demo

test: install
	$(BIN)/pytest --numprocesses 2 --quiet

# mypy finds the package `cachegap` only through a folder of that name.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typecheck && ln -sfn ../.. .venv/typecheck/cachegap
	$(BIN)/mypy
