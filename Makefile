PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/socialrl demo

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable ".[dev]"
	touch $@
