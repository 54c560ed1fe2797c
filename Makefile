PYTHON ?= python3
BIN := .venv/bin
# Each worker of the slow suites holds a model, so their number is bound by memory and not by cores.
WORKERS ?= 2

.PHONY: demo install test test-real test-cluster test-install test-vllm lint docs site record-docs vllm benchmark benchmark-gpu

demo: .venv/installed
	$(BIN)/hsri-eval demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not real and not slow and not cluster and not vllm and not install"

test-real: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist loadfile -m "(real or slow) and not cluster and not timed and not install"

# These depend on time limits of a few seconds, so they run one at a time.
test-cluster: .venv/installed-dev
	$(BIN)/pytest -m "(cluster or timed) and not vllm"

test-vllm: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m vllm

test-install: .venv/installed-dev
	$(BIN)/pytest -m install

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/generate.py
	$(MAKE) site

# CI builds the site from the committed reference, so that a test can find that reference stale.
site: .venv/installed-dev
	$(BIN)/mkdocs build

# Asks the real models whatever the manual's examples need and tests/docs/recorded.jsonl lacks.
record-docs: .venv/installed-dev
	HSRI_EVAL_RECORD=1 $(BIN)/pytest tests/docs/test_manual.py -k examples

benchmark: .venv/installed-dev .venv/peers/installed
	$(BIN)/python benchmarks/speed.py --peers-python .venv/peers/bin/python $(FLAGS)

benchmark-gpu: .venv/installed
	$(BIN)/python benchmarks/gpu.py $(FLAGS)

# vLLM pins its own torch and transformers, so it has an environment to itself.
vllm: .venv/installed
	$(BIN)/python -m venv .venv/vllm
	.venv/vllm/bin/pip install vllm==0.33.0

# The peers borrow the project's torch and transformers, and keep their other requirements to themselves.
# lmms-eval only asks an OpenAI server, so it needs few of its requirements. It does not work with filelock 4.
# torchcodec loads only where FFmpeg's shared libraries are installed.
.venv/peers/installed: .venv/installed
	$(BIN)/python -m venv .venv/peers
	echo $(CURDIR)/.venv/lib/python*/site-packages > $$(echo .venv/peers/lib/python*/site-packages)/borrowed.pth
	.venv/peers/bin/pip install lm-eval==0.4.13 loguru python-dotenv 'filelock<4'
	.venv/peers/bin/pip install --no-deps lmms-eval==0.7.3 qwen-vl-utils==0.0.14 torchcodec==1.0.0
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch .venv/installed $@
