PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
CORPUS := examples/opinions

.PHONY: setup demo test test-lowest lint site ready clean

setup: .venv/ready

# Training on a small file compiles the inner loops, so that no later command waits for them.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/cclm train opinion $(CORPUS)/test.jsonl -o build/warm-up
	touch $@

# Two trainings run side by side, and their threads would only wait on each other.
demo: export OMP_NUM_THREADS := 1
demo: export OPENBLAS_NUM_THREADS := 1
demo: setup
	@mkdir -p $(DEMO)
	@echo "Training on $(CORPUS)/train.jsonl..."
	@$(BIN)/cclm experiment opinion $(CORPUS)/train.jsonl --test $(CORPUS)/test.jsonl --setting all \
		--brief --cache $(DEMO)/cache > $(DEMO)/scores.txt 2> $(DEMO)/log.txt & \
	$(BIN)/cclm train opinion $(CORPUS)/train.jsonl -o $(DEMO)/model && \
	head -n 8 $(CORPUS)/test.jsonl > $(DEMO)/held-out.jsonl && \
	$(BIN)/cclm predict $(DEMO)/model $(DEMO)/held-out.jsonl --show && \
	{ wait $$! || { cat $(DEMO)/log.txt; false; }; } && cat $(DEMO)/scores.txt

test: setup
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

test-lowest: setup
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable '.[dev,transformer]'
	build/lowest/bin/pytest --quiet --numprocesses auto --maxprocesses 4

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ready: setup
	$(BIN)/cclm train opinion-ready ready/corpus -o ready/opinion

site: setup
	$(BIN)/python -m pip install --quiet --editable '.[site]'
	$(BIN)/mkdocs build

clean:
	rm -rf .venv build dist
