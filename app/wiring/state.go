package wiring

import (
	"time"

	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func stateModule() fx.Option {
	return fx.Module("state",
		fx.Provide(fx.Annotate(kube.NewState, fx.As(new(ports.State))), state.NewPersister, spending.NewCircuitBreaker, newLedger, func() *state.History { return state.NewHistory(time.Now()) }),
		fx.Invoke(keepState),
	)
}

func newLedger(settings config.Settings, period billing.Period, known *catalog.Catalog, persister *state.Persister) *spending.Ledger {
	return spending.NewLedger(spending.LedgerConfig{Period: period, Limit: settings.SpendLimit, Catalog: known, Save: persister.Save})
}

func keepState(
	persister *state.Persister, ledger *spending.Ledger, breaker *spending.CircuitBreaker, pauses *launch.Pauses, health *kube.Health,
	checker *fleetcheck.Checker, servers *fleet.Fleet, past *state.History,
) {
	persister.Add(state.TeardownTimesKey, servers.TeardownTimes())
	persister.Add(state.HistoryKey, past)
	persister.Add(state.LedgerKey, ledger)
	persister.Add(state.WastedPurchasesKey, breaker)
	persister.Add(state.NodeClassPausesKey, pauses)
	persister.Add(state.OutageKey, health)
	persister.Add(state.OrphansKey, checker.OrphanTimers())
}
