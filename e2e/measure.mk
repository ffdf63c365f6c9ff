# The long suites and the benchmarks. Each saves its output in bin/results/TARGET.txt.

RESULTS := bin/results
RECORD = .ci/record $(RESULTS)/$@.txt
SCENARIOS = $(RECORD) go test -v -count=1 ./e2e/scenarios
BENCHMARKS = $(SCENARIOS) -timeout=90m -measure
SPEED_BENCHMARKS := bench-go bench-input bench-kwok bench-kwok-3000 bench-burst bench-idle
COST_BENCHMARKS := bench-estimate bench-packing bench-bounds bench-cases bench-bill bench-exodus bench-opt-in bench-arrivals bench-scale-down bench-trace

.PHONY: chaos conformance soak bench bench-speed bench-cost chart $(SPEED_BENCHMARKS) $(COST_BENCHMARKS)

FIRST ?= 1
SEEDS ?= 20
chaos: build ## Random workloads, faults and controller kills, judged by the simulator's ledger (about 25 minutes)
	$(SCENARIOS) -parallel=$(SCENARIOS_AT_ONCE) -timeout=3h -run '^TestChaos$$' -chaos.first=$(FIRST) -chaos.seeds=$(SEEDS) -chaos.launches=25 -chaos.kills=3

SANDBOXES ?= 8
conformance: build ## Run Karpenter's own regression and disruption suites in the sandbox (about 40 minutes)
	$(SCENARIOS) -parallel=$(SANDBOXES) -timeout=4h -run '^TestConformance$$' -conformance.sandboxes=$(SANDBOXES) -conformance.focus='$(FOCUS)'

soak: build ## Churn nodes for 30 minutes, and check that nothing piles up
	$(SCENARIOS) -timeout=1h -run '^TestSoak$$' -soak=30m

bench: bench-speed bench-cost ## Run every benchmark (about eight hours). docs/development/testing.md lists them.
bench-speed: $(SPEED_BENCHMARKS)
bench-cost: $(COST_BENCHMARKS)

bench-go: need-go
	$(RECORD) go test -run '^$$' -bench . -benchmem -count=3 ./adapters/karpenter ./domain/packing

bench-estimate: need-go
	$(RECORD) go test -run '^$$' -bench 'Estimate/^10000?_pods' -benchtime 1x ./adapters/cli/internal/estimate

bench-input: build
	$(BENCHMARKS) -run '^TestBenchInput$$'

bench-kwok: build
	$(BENCHMARKS) -run '^TestBenchAgainstKWOK$$/^1000$$' -repeats=5

bench-kwok-3000: build
	$(BENCHMARKS) -run '^TestBenchAgainstKWOK$$/^3000$$' -repeats=5

bench-burst: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchBurst$$'

bench-idle: build
	$(BENCHMARKS) -parallel=2 -run '^TestBenchIdle$$'

bench-packing: build
	$(BENCHMARKS) -parallel=$(SCENARIOS_AT_ONCE) -run '^TestBenchPacking$$/^(default|stock)$$'

bench-bounds: build
	$(BENCHMARKS) -parallel=$(SCENARIOS_AT_ONCE) -run '^TestBenchPacking$$/^(recorded|20_addresses|30_nodes)$$'

bench-cases: build
	$(BENCHMARKS) -parallel=$(SCENARIOS_AT_ONCE) -run '^TestBench(Cases|Waits)$$'

bench-bill: build
	$(BENCHMARKS) -parallel=12 -run '^TestBenchBill$$'

bench-exodus: build
	$(BENCHMARKS) -parallel=2 -run '^TestBenchExodus$$'

bench-opt-in: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchRebalancing$$/opted_in'

bench-arrivals: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchRebalancing$$/one_pod'

bench-scale-down: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchRebalancing$$/three_times'

bench-trace: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchTrace$$'

chart: $(RESULTS)/bench-packing.txt | need-go ## Draw the README's chart from the results of bench-packing
	go run ./e2e/cmd/bill-chart $< docs/bill.svg

$(RESULTS)/bench-packing.txt:
	$(MAKE) bench-packing
