# The long suites and the benchmarks. Each saves its output in bin/results/TARGET.txt.

RESULTS := bin/results
RECORD = .ci/record $(RESULTS)/$@.txt
SCENARIOS = $(RECORD) go test -v -count=1 ./e2e/scenarios
BENCHMARKS = $(SCENARIOS) -timeout=90m -measure
SIMULATIONS = $(RECORD) env $(SIMULATOR_TEST) -v -count=1 -timeout=6h
SIMULATED_BENCHMARKS = $(SIMULATIONS) ./benchmarks -measure
SPEED_BENCHMARKS := bench-go bench-input bench-estimate bench-kwok bench-kwok-3000 bench-steady bench-burst bench-idle bench-simulator
COST_BENCHMARKS := bench-packing bench-cases bench-bill bench-exodus bench-rebalancing bench-trace

.PHONY: chaos chaos-seeds chaos-mutants chaos-sandbox differential conformance soak chart
.PHONY: bench bench-speed bench-cost bench-baselines bench-fidelity $(SPEED_BENCHMARKS) $(COST_BENCHMARKS)

chaos: chaos-seeds chaos-mutants ## Random workloads, faults and controller kills in the simulator (under an hour)

FIRST ?= 1
chaos-seeds: SEEDS ?= 40
chaos-seeds: need-go
	$(SIMULATIONS) ./internal/chaos -run '^TestChaos$$' -chaos.first=$(FIRST) -chaos.seeds=$(SEEDS) -chaos.launches=250 -chaos.kills=25

chaos-mutants: need-go
	$(SIMULATIONS) ./internal/chaos -run '^TestChaosCatchesAFaultyBuild$$' -chaos.mutants

chaos-sandbox: SEEDS ?= 4
chaos-sandbox: build ## A short chaos run on a real control plane (about 15 minutes)
	$(SCENARIOS) -parallel=$(SCENARIOS_AT_ONCE) -timeout=3h -run '^TestChaos$$' -chaos.first=$(FIRST) -chaos.seeds=$(SEEDS)

differential: CASES ?= 500
differential: need-go ## Compare random workloads with stock Karpenter in the simulator (about 8 minutes)
	$(SIMULATIONS) ./scenarios -run '^TestWeDoNoWorseThanStockKarpenter$$' -differential.first=$(FIRST) -differential.cases=$(CASES)

SANDBOXES ?= 8
conformance: build ## Run Karpenter's own regression and disruption suites in the sandbox (about 40 minutes)
	$(SCENARIOS) -parallel=$(SANDBOXES) -timeout=4h -run '^TestConformance$$' -conformance.sandboxes=$(SANDBOXES) -conformance.focus='$(FOCUS)'

soak: build ## Churn nodes for 30 minutes, and check that nothing piles up
	$(SCENARIOS) -timeout=1h -run '^TestSoak$$' -soak=30m

bench: bench-speed bench-cost bench-fidelity ## Run every benchmark (about four hours). docs/development/testing.md lists them.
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

bench-steady: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchAgainstKWOK$$/^steady$$'

bench-burst: build
	$(BENCHMARKS) -parallel=6 -run '^TestBenchBurst$$'

bench-idle: build
	$(BENCHMARKS) -parallel=2 -run '^TestBenchIdle$$'

bench-simulator: need-go
	$(SIMULATED_BENCHMARKS) -run '^TestAnIdleDay$$'

bench-packing: need-go
	$(SIMULATED_BENCHMARKS) -run '^TestPacking$$'

bench-cases: need-go
	$(SIMULATED_BENCHMARKS) -run '^Test(Cases|Waits)$$'

bench-bill: need-go
	$(SIMULATED_BENCHMARKS) -run '^TestPaidHour$$'

bench-exodus: need-go
	$(SIMULATED_BENCHMARKS) -run '^TestExodus$$'

bench-rebalancing: need-go
	$(SIMULATED_BENCHMARKS) -run '^TestRebalancing$$'

# FLAGS=-own-loads leaves the recorded traces out, and FLAGS=-kills kills the controller every hour. ONLY=web.csv/stock is a pattern of load and policy.
bench-trace: need-go
	$(SIMULATED_BENCHMARKS) $(FLAGS) -run '^TestTraces$$/$(ONLY)'

bench-baselines: need-go ## Measure and store what other policies cost. Run it when core or the simulator changes.
	$(SIMULATED_BENCHMARKS) $(FLAGS) -run '^TestBaselines$$/$(ONLY)'

bench-fidelity: build
	$(SIMULATED_BENCHMARKS) -parallel=3 -run '^TestAgainstTheSandbox$$'

chart: $(RESULTS)/bench-packing.txt | need-go ## Draw the README's chart from the results of bench-packing
	go run ./e2e/cmd/bill-chart $< docs/bill.svg

$(RESULTS)/bench-packing.txt:
	$(MAKE) bench-packing
