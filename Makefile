PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
EXTRA ?= test
BIN = $(VENV)/bin

.PHONY: demo test test-slow test-long lint docs bench

demo: $(VENV)/installed-base
	$(BIN)/fovea demo --out results/demo

test: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

test-slow: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "slow and not long"

test-long: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m long

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

bench: $(VENV)/installed-test $(VENV)/installed-bench $(VENV)/installed-$(EXTRA)
	-$(BIN)/pytest
	$(BIN)/python benchmarks/speed.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable "$(if $(filter base,$*),.,.[$*])"
	touch $@
