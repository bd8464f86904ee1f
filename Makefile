PYTHON ?= python3
NEWEST ?= python3.15
BIN := .venv/bin

.PHONY: install demo docs test lint versions lowest newest

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[rl,cluster,docs,dev]"
	$(BIN)/python -m compileall -q formulations heuristics solvers rl evaluation
	touch $@

demo: install
	$(BIN)/cachegap compare placement-small routing-small delivery-small --seeds 3 --time-limit 5 --out demo

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

test: install
	$(BIN)/pytest --numprocesses 2 --quiet

# mypy finds the package `cachegap` only through a folder of that name.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typecheck && ln -sfn ../.. .venv/typecheck/cachegap
	$(BIN)/mypy

# The main job from an ordinary install: with the lowest version of each library, and on the newest Python.
versions: lowest newest

lowest:
	$(PYTHON) -m venv --clear .venv/$@
	.venv/$@/bin/pip install --quiet . $$(sed -nE 's/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml)
	tests/main_job.sh .venv/$@/bin/cachegap

newest:
	$(NEWEST) -m venv --clear .venv/$@
	.venv/$@/bin/pip install --quiet .
	tests/main_job.sh .venv/$@/bin/cachegap
