# Each target sets up its own virtual environment. Only test-all installs torch.
PYTHON ?= python3

.PHONY: demo install test test-all

demo: .venv/.core
	.venv/bin/python -m vadjax.demo

install: .venv/.core

test: .venv/.test
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/pytest -q -n 2 --dist loadscope -m "not (slow or neural or real_data)"

test-all: test .venv-all/.test-all
	.venv-all/bin/pytest -q -n 2 --dist loadscope -m "slow or neural or real_data"

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e .
	touch $@

.venv/.test: .venv/.core
	.venv/bin/pip install -q -e '.[test]'
	touch $@

.venv-all/.test-all: pyproject.toml
	$(PYTHON) -m venv .venv-all
	.venv-all/bin/pip install -q -e '.[test-all]'
	touch $@
