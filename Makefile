PYTHON ?= python3
BIN := .venv/bin
# Engine tests mostly wait for the engine, so there are more workers than cores.
WORKERS ?= 8

.PHONY: demo test test-real benchmark lint clean

demo: .venv/ready
	$(BIN)/python -m demo .cache/sources
	$(BIN)/imagebuild build debian-rocm --source-dir .cache/sources

test: .venv/ready
	$(BIN)/python -m tests.support.images
	$(BIN)/python -m tests.support.programs
	$(BIN)/pytest --numprocesses $(WORKERS)

test-real: demo
	$(BIN)/pytest tests/real

benchmark: .venv/ready
	$(BIN)/python -m demo .cache/sources
	$(BIN)/python -m benchmarks

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/imagebuild render --all --check

clean: .venv/ready
	$(BIN)/python -m tests.support.images --remove
	rm -rf .venv .cache

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
