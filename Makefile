PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --quiet --constraint constraints.txt
# By xdist's own order, the files with a few long tests would come last.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Optional arguments, such as: make bench ARGS="--bench Gemm"
ARGS ?=

.PHONY: bench test test-all test-long test-sycl lint lint-workflows site gpu-check

bench: .venv/base.stamp
	@test -z "$$(git status --porcelain -- kernels)" || \
	  echo "warning: kernels/ has uncommitted changes. This measures HEAD; 'kernelwatch run' times the working tree." >&2
	$(BIN)/asv run HEAD $(ARGS)

site: .venv/base.stamp
	$(BIN)/asv publish

# The tests start hundreds of interpreters, which PYTHONDONTWRITEBYTECODE would leave compiling these each time.
test: .venv/dev.stamp
	$(BIN)/python -m compileall -q hooks kernels benchmarks
	$(PYTEST) -m "not slow and not sycl" $(ARGS)

# Without bytecode, the pip of each environment that these tests build would be compiled at every call.
# pytest's status 5 means that ARGS selected none of these.
test-all: test .venv/libraries.stamp
	PYTHONDONTWRITEBYTECODE= $(PYTEST) -m "slow and not long and not sycl" $(ARGS) || [ $$? = 5 ]

test-long: .venv/dev.stamp .venv/libraries.stamp
	$(PYTEST) -m long $(ARGS)

# Installs two environments of about 3 GB each under .asv/env.
test-sycl: .venv/dev.stamp
	$(BIN)/python -m pytest -m sycl tests/sycl $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# actionlint is a Go program, which must be on the path.
lint-workflows: .venv/dev.stamp
	actionlint
	$(BIN)/zizmor --offline --quiet .github

# A Python that already has CuPy is used as it is, so no network is needed. A rehearsal needs no CuPy.
gpu-check:
	@python="$(PYTHON)"; \
	"$$python" -B -c "import $(if $(findstring --rehearse,$(ARGS)),pyopencl,cupy)" 2>/dev/null || \
	  { $(MAKE) .venv/$(if $(findstring --rehearse,$(ARGS)),base,cuda).stamp && python=$(BIN)/python; } && \
	PYTHONPATH="hooks$${PYTHONPATH:+:$$PYTHONPATH}" exec "$$python" -B -m scripts.gpu_check $(ARGS)

.venv/base.stamp: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@touch $@

.venv/dev.stamp: .venv/base.stamp
	$(INSTALL) --editable ".[dev]"
	@touch $@

.venv/libraries.stamp: examples/requirements.txt | .venv/base.stamp
	$(PYTHON) -m venv .venv/libraries
	.venv/libraries/bin/python -m pip install --quiet --quiet --requirement $<
	@touch $@

.venv/cuda.stamp: .venv/base.stamp
	@major=$$($(BIN)/python -m kernelwatch.measuring.hardware.nvidia) && \
	  $(INSTALL) --editable ".[cuda$$major,gt4py]" $$([ $$major = 12 ] || echo nvidia-cuda-sanitizer-api)
	@touch $@
