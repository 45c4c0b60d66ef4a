PYTHON ?= python3
BIN := .venv/bin
LIMIT ?= 200
CASES ?= not long
RESULTS ?= .benchmarks/latest.json
TESTS ?= tests
CORETYPE ?= Haswell
KBLP_DATA ?= data

# One process for each core, and one BLAS thread in each.
CORES = $$($(1)/python -c 'import joblib; print(joblib.cpu_count())')
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(1)/pytest -p no:benchmark --numprocesses $(CORES) --dist loadfile

.PHONY: demo test test-lowest test-blas lint docs bench bench-quick bench-long bench-smoke bench-report

demo: .venv/ready
	$(BIN)/kblp demo tower --plot tower.png

test: .venv/ready
	$(call PYTEST,$(BIN)) $(TESTS)

# With each dependency at the lowest version that pyproject.toml allows.
test-lowest: .venv-lowest/ready
	$(call PYTEST,.venv-lowest/bin) $(TESTS)

# With other rounding: another of OpenBLAS's sets of kernels, and work split over threads.
test-blas: .venv/ready
	OPENBLAS_CORETYPE=$(CORETYPE) $(BIN)/pytest $(TESTS)

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/python -m docs.reference
	$(BIN)/python -m docs.headline
	$(BIN)/python -m docs.draw $(KBLP_DATA)

bench: .venv/ready
	mkdir -p .benchmarks
	$(BIN)/pytest benchmarks -m '$(CASES)' --limit $(LIMIT) --benchmark-json $(RESULTS)

bench-quick:
	$(MAKE) bench CASES=headline RESULTS=.benchmarks/quick.json
	$(BIN)/python -m benchmarks.report --show .benchmarks/quick.json

bench-long:
	$(MAKE) bench CASES= LIMIT=300

bench-smoke: .venv/ready
	$(BIN)/pytest benchmarks -m smallest --limit 300 --benchmark-disable

bench-report: .venv/ready
	$(BIN)/python -m benchmarks.report $(RESULTS)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '[a-z-]+>=[0-9.]+' $< | sed 's/>=/==/' >.venv-lowest/floors.txt
	echo 'python-dateutil<3' >>.venv-lowest/floors.txt # the oldest pandas cannot read the zones of version 4
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/floors.txt --editable '.[test]'
	touch $@
