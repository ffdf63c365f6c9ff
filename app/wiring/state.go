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
		fx.Provide(fx.Annotate(kube.NewState, fx.As(new(ports.State))), state.NewKeeper, spending.NewBreaker, newLedger, func() *state.History { return state.NewHistory(time.Now()) }),
		fx.Invoke(keepState),
	)
}

func newLedger(settings config.Settings, period billing.Period, known *catalog.Catalog, keeper *state.Keeper) *spending.Ledger {
	return spending.NewLedger(spending.LedgerConfig{Period: period, Limit: settings.SpendLimit, Catalog: known, Save: keeper.Save})
}

func keepState(
	keeper *state.Keeper, ledger *spending.Ledger, breaker *spending.Breaker, pauses *launch.Pauses, health *kube.Health,
	checker *fleetcheck.Checker, servers *fleet.Fleet, past *state.History,
) {
	keeper.Keep(state.TeardownTimesKey, servers.TeardownTimes())
	keeper.Keep(state.HistoryKey, past)
	keeper.Keep(state.LedgerKey, ledger)
	keeper.Keep(state.WastedPurchasesKey, breaker)
	keeper.Keep(state.NodeClassPausesKey, pauses)
	keeper.Keep(state.OutageKey, health)
	keeper.Keep(state.OrphansKey, checker.OrphanTimers())
}
