PYTHON ?= python3
BIN := .venv/bin
LIMIT ?= 20

.PHONY: demo test lint bench bench-long bench-smoke bench-report

demo: .venv/ready
	$(BIN)/kblp demo tower --plot tower.png

test: .venv/ready
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/ready
	mkdir -p .benchmarks
	$(BIN)/pytest benchmarks --limit $(LIMIT) --benchmark-json .benchmarks/latest.json

bench-long:
	$(MAKE) bench LIMIT=300

bench-smoke: .venv/ready
	$(BIN)/pytest benchmarks -m smallest --limit 300 --benchmark-disable

bench-report: .venv/ready
	$(BIN)/python -m benchmarks.report .benchmarks/latest.json

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
