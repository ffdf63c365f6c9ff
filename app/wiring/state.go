package wiring

import (
	"time"

	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/history"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

func stateModule() fx.Option {
	return fx.Module("state",
		fx.Provide(kube.NewState, state.NewKeeper, spending.NewBreaker, newLedger, func() *history.History { return history.New(time.Now()) }),
		fx.Invoke(keepState),
	)
}

func newLedger(settings config.Settings, period billing.Period, known *catalog.Catalog, keeper *state.Keeper) *spending.Ledger {
	return spending.NewLedger(spending.LedgerConfig{Period: period, Limit: settings.SpendLimit, Catalog: known, Save: keeper.Save})
}

func keepState(
	keeper *state.Keeper, ledger *spending.Ledger, breaker *spending.Breaker, pauses *launch.Pauses, health *kube.Health,
	checker *fleetcheck.Checker, servers *fleet.Fleet, past *history.History,
) {
	keeper.Keep(state.TeardownTimes, servers.TeardownTimes())
	keeper.Keep(state.History, past)
	keeper.Keep(state.Ledger, ledger)
	keeper.Keep(state.WastedPurchases, breaker)
	keeper.Keep(state.NodeClassPauses, pauses)
	keeper.Keep(state.Outage, health)
	keeper.Keep(state.Orphans, checker.OrphanTimers())
}
