# Every target builds the virtualenv that it needs. Python 3.11 or later is the one requirement.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-oldest lint docs reproduce speed

demo: $(VENV)/.base
	$(BIN)/suffice fit --example diabetes

test: $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The oldest scikit-learn that is declared, laid over the virtualenv's.
test-oldest: $(VENV)/.test
	$(BIN)/python -m pip install -q --no-deps --upgrade --target $(VENV)/oldest "scikit-learn==1.6.*"
	PYTHONPATH=$(VENV)/oldest OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -k "PrincipalSVM or polars" \
		tests/contract/test_scikit_learn.py tests/contract/test_frames.py

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/sphinx-build -q -W --keep-going docs docs/_build

reproduce: $(VENV)/.test
	$(BIN)/python -m benchmarks.studies.paper
	$(BIN)/python -m benchmarks.studies.kernels
	$(BIN)/python -m benchmarks.studies.lecture

speed: $(VENV)/.test
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
