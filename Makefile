# Each target sets up .venv first. To use the active environment instead, add ACTIVE=1.
# ARGS passes options to reproduce and lab, as in `make reproduce ARGS=--full`.
PYTHON ?= python3

ifdef ACTIVE
RUN := python -m
else
RUN := .venv/bin/python -m
INSTALLED := .venv/installed
endif

.PHONY: reproduce test docs lab install

reproduce: install
	$(RUN) fslab reproduce $(ARGS)

test: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) pytest --nbval -n 2 --dist loadfile tests notebooks

docs: install
	$(RUN) sphinx --fail-on-warning --fresh-env --write-all --quiet docs site
	@echo "The manual is at site/index.html"

lab: install
	$(RUN) jupyterlab notebooks $(ARGS)

install: $(INSTALLED)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(RUN) pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
