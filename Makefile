PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test speed gpu

install: $(INSTALLED)

$(INSTALLED): setup.cfg requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/python examples/edit_photos.py --out runs/edits
	$(BIN)/inpaint-zoo benchmark --models cmgan-small lama-small context-encoder-small cloning \
		lite.coco cmgan-small.coco lama-small.coco context-encoder-small.coco \
		--masks wide border --minutes 1 --out runs/demo --overwrite

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

speed: $(INSTALLED)
	$(BIN)/python -m benchmarks

gpu: $(INSTALLED)
	$(BIN)/pytest tests/test_gpu.py
	$(BIN)/python -m benchmarks --device cuda --rounds 10
