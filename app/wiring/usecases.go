package wiring

import (
	"time"

	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/interruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// settingsModule gives each setting a type of its own, so that a constructor is given only what it uses.
func settingsModule(s config.Settings) fx.Option {
	return fx.Supply(
		s.ClusterID, server.Owner{Cluster: s.ClusterID}, s.Template, s.ClusterEndpoint, s.JoinMethod,
		s.RepairToleration, s.OrphanGrace, s.Hold, s.ClaimTTL, s.QuotaReserve, s.SpendLimit,
	)
}

func useCaseModule() fx.Option {
	return fx.Module("usecases",
		fx.Supply(&catalog.UnavailableOfferings{}, &garbagecollection.Timers{}, state.NewHistory(time.Now())),
		fx.Provide(
			catalog.New, catalog.NewQuota, readiness.NewResolver,
			launch.New, launch.NewPauses,
			fleet.New, fleet.NewInventory, (*fleet.Fleet).TeardownTimes,
			garbagecollection.NewCollector, interruption.NewHandler,
			spending.NewLedger, spending.NewCircuitBreaker, state.NewPersister,
		),
		fx.Invoke(persistState),
	)
}

func persistState(
	persister *state.Persister, ledger *spending.Ledger, breaker *spending.CircuitBreaker, pauses *launch.Pauses, health *kube.Health,
	orphans *garbagecollection.Timers, teardowns *fleet.TeardownTimes, history *state.History,
) {
	persister.Add(state.LedgerKey, ledger)
	persister.Add(state.WastedPurchasesKey, breaker)
	persister.Add(state.NodeClassPausesKey, pauses)
	persister.Add(state.OutageKey, health)
	persister.Add(state.OrphansKey, orphans)
	persister.Add(state.TeardownTimesKey, teardowns)
	persister.Add(state.HistoryKey, history)
}
