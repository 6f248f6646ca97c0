PYTHON ?= python3
SEEDS ?= 1 2 3
CHAPTERS ?=
DATA ?=
BASE ?= HEAD

BIN := .venv/bin
READY := .venv/.ready
# The long chapters come last in the book, and should start first.
NOTEBOOKS = $(shell ls -r book/[0-9][0-9]_*.ipynb)

.PHONY: book html test lint same seeds results assignments gpu venv clean

book: $(READY)  ## run the chapters, then build the site
	$(BIN)/python tools/execute.py $(CHAPTERS)
	$(MAKE) html

html: $(READY)  ## build the site from the stored outputs; a warning is an error
	rm -rf _build
	$(BIN)/jupyter-book build book --config _config.yml --toc "$(CURDIR)/_toc.yml" --path-output . \
		--warningiserror --keep-going --quiet

test: html  ## pytest and strict nbval, over all cores
	$(BIN)/pytest -n logical --maxprocesses 8 --dist loadscope --no-loadscope-reorder \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg $(NOTEBOOKS) tests

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

same: $(READY)  ## check that short fits give exactly the numbers of the commit BASE
	$(BIN)/python tools/same.py $(BASE)

seeds: $(READY)  ## rerun the chapters under other seeds, and judge their verdicts
	$(BIN)/python tools/execute.py $(CHAPTERS) --seeds $(SEEDS)

results: $(READY)  ## rerun every study, and record it for the book
	$(BIN)/mechsparse reproduce all --out runs $(if $(DATA),--data "$(DATA)")
	for study in $$($(BIN)/mechsparse reproduce --list | cut -d ' ' -f 1); do \
		test ! -f runs/$$study.csv || cp runs/$$study.csv book/results/ || exit 1; \
	done

assignments: $(READY)  ## write the students' notebooks to _build/course/release
	$(BIN)/python tools/assignments.py

gpu: $(READY)  ## the checks and timings that need a CUDA GPU
	$(BIN)/python tests/benchmarks/gpu.py

venv: $(READY)

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	touch $@

clean:
	rm -rf _build dist
