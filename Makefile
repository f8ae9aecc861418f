# make test   every test, in Go and Python       make lint      linters and the type checker
# make bench  the comparisons with peers         make generate  rewrite the assembly
# Each target sets up what it needs, in .venv and .tools.

PYTHON ?= python3
GOLANGCI_LINT ?= .tools/golangci-lint
VENV := .venv/bin
SOURCES := $(shell find control fastmat internal pybind train -type f -not -name '*.pyc' -not -path '*/tests/*' -not -name '*_test.go' -not -path '*.egg-info/*') go.mod setup.py
# The packages that have kernels, in an internal/kernel of their own.
KERNEL_USERS := $(patsubst %/internal/kernel,./%/...,$(shell find control fastmat internal train -path '*/internal/kernel'))

.PHONY: test test-go test-python test-arm64 lint generate bench

test: test-go test-python

# Go's test cache does not see a variable that is read at start-up, hence -count.
test-go:
	go test ./...
	@go test -v -run EverySetIsTested ./internal/simd | grep untested || true
	MFLQ_KERNELS=generic go test -count=1 -skip 'Sample|Learn|Verdict|Remedy|GradientMappingFalls' ./control ./train ./train/game ./train/sim
	go test -tags noasm $(KERNEL_USERS)

test-python: .venv/installed .venv/extra-test
	$(VENV)/python -m pytest

# Needs qemu-user.
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64 $(KERNEL_USERS)

lint: $(GOLANGCI_LINT) .venv/installed .venv/extra-lint
	$(GOLANGCI_LINT) run ./...
	cd benchmarks && $(abspath $(GOLANGCI_LINT)) run ./...
	cd fastmat/_gen && $(abspath $(GOLANGCI_LINT)) run ./...
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy

generate:
	cd fastmat/_gen && go run .

# SUITES picks some, such as SUITES="'solvers 4 12' python/equations.py".
bench: .venv/installed .venv/extra-benchmarks
	@cd benchmarks && go run . -python ../$(VENV)/python $(SUITES)

$(VENV)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) pyproject.toml | $(VENV)/python
	$(VENV)/pip install --quiet .
	touch $@

.venv/extra-%: pyproject.toml | .venv/installed
	$(VENV)/pip install --quiet '.[$*]'
	touch $@

.tools/golangci-lint:
	GOBIN=$(abspath .tools) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
