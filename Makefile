# Karpenter needs a newer Go than many machines have. Go fetches this one itself.
export GOTOOLCHAIN := go1.27.3

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TOOLS := bin/tools
# A scenario spends most of its time waiting on Karpenter's fixed delays, so several share a core.
SCENARIOS_AT_ONCE ?= 6
SCENARIO_FLAGS := -count=1 -parallel=$(SCENARIOS_AT_ONCE) -timeout=45m
GENERATED := openapi/upcloudapi ports/mocks deploy/crds adapters/kube/v1alpha2/zz_generated.deepcopy.go

.DEFAULT_GOAL := help
.PHONY: help demo sandbox build install test test-domain test-unit test-scenarios e2e chaos bench lint generate check-generated need-go need-cc

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: build ## Watch pods get servers on a simulated UpCloud, and the bill return to zero
	@exec bin/upcloud-sandbox demo

sandbox: build ## Keep a simulated cluster up for your own kubectl
	@exec bin/upcloud-sandbox up --dir .sandbox

# GOWORK=off builds the controller from its own go.mod alone, as `go install` does.
build: need-go ## Build the controller and the sandbox into bin/
	@echo "Building. The first time takes about five minutes, most of it Kubernetes' libraries."
	@GOWORK=off go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/karpenter-upcloud
	@go build -o bin/ ./e2e/cmd/upcloud-sandbox

install: need-go ## Install the controller into Go's bin directory
	GOWORK=off go install -ldflags '-X main.version=$(VERSION)' ./cmd/karpenter-upcloud

test: test-unit test-scenarios ## Run the unit tests and the quick sandbox scenarios

test-domain: need-go ## Test the domain alone, in seconds and with no Kubernetes
	GOWORK=off go test ./domain/...

test-unit: need-go need-cc
	@echo "Unit tests. The first run builds everything again for the race detector."
	GOWORK=off go test -race ./...
	go test -race ./e2e/internal/...

test-scenarios: build need-cc
	go test -race -short $(SCENARIO_FLAGS) ./e2e/scenarios

e2e: build need-cc ## Run every sandbox scenario, the long ones too
	go test -race $(SCENARIO_FLAGS) ./e2e/scenarios

FIRST ?= 1
SEEDS ?= 20
chaos: build ## Random workloads, faults and controller kills, judged by the simulator's ledger (about 25 minutes)
	go test -v -count=1 -parallel=10 -timeout=3h ./e2e/scenarios -run '^TestChaos$$' -chaos.first=$(FIRST) -chaos.seeds=$(SEEDS) -chaos.launches=25 -chaos.kills=3

bench: build ## Measure packing and the bill with the real controller in the sandbox (about 40 minutes)
	go test -v -count=1 -parallel=6 -timeout=1h ./e2e/scenarios -run '^TestBenchPacking$$' -measure
	go test -v -count=1 -parallel=13 -timeout=1h ./e2e/scenarios -run '^TestBench(Bill|Exodus)$$' -measure

lint: need-go $(TOOLS)/golangci-lint ## Type-check, vet and lint all code, tests too
	go build ./... ./e2e/...
	go vet ./... ./e2e/...
	$(TOOLS)/golangci-lint run ./... ./e2e/...

generate: need-go $(TOOLS)/oapi-codegen $(TOOLS)/mockery $(TOOLS)/controller-gen ## Rebuild the client, mocks, deepcopy and CRD
	rm -rf $(GENERATED)
	mkdir -p openapi/upcloudapi
	$(TOOLS)/oapi-codegen -config openapi/oapi-codegen.yaml openapi/upcloud.yaml
	$(TOOLS)/controller-gen object crd paths=./adapters/kube/v1alpha2 output:crd:dir=deploy/crds
	$(TOOLS)/mockery --log-level=warn

check-generated: ## Fail if generating changes anything
	@sums() { find $(GENERATED) -type f | sort | xargs cksum; }; before=$$(sums); \
	$(MAKE) --no-print-directory generate || exit; \
	[ "$$before" = "$$(sums)" ] || { echo "Generated code was out of date. It has been rebuilt: commit it." >&2; exit 1; }

# The tools are pinned in tools.mod, so that they do not move the provider's own versions.
$(TOOLS)/oapi-codegen: PACKAGE := github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen
$(TOOLS)/mockery: PACKAGE := github.com/vektra/mockery/v2
$(TOOLS)/controller-gen: PACKAGE := sigs.k8s.io/controller-tools/cmd/controller-gen
$(TOOLS)/golangci-lint: PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint
$(TOOLS)/%: tools.mod | need-go
	GOWORK=off go build -modfile=tools.mod -o $@ $(PACKAGE)

need-go:
	@command -v go >/dev/null || { echo "Go is not installed. Any version from 1.21 will do: https://go.dev/dl" >&2; exit 1; }

need-cc: need-go
	@command -v "$$(go env CC)" >/dev/null || { echo "The race detector needs a C compiler: install gcc or clang." >&2; exit 1; }
