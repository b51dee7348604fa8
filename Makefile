PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PACKAGES := api boards cli datasets edge evaluate experiments export graph importers quantize recordings system train
# A worker for each core, with one thread each. A file's tests stay together, as they share slow fixtures.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow lint bench install

demo: $(INSTALLED)
	$(BIN)/radaredge demo

test: $(INSTALLED)
	$(PYTEST)

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p build/mypy/radaredge
	@for name in $(PACKAGES); do ln -sfn ../../../$$name build/mypy/radaredge/$$name; done
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/against_peers.py
	$(BIN)/python benchmarks/imports.py
	$(BIN)/python benchmarks/trees.py
	$(BIN)/python benchmarks/streams.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/threads.py
	$(BIN)/python benchmarks/waits.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
