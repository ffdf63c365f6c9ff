// Package drain applies the rules of protection at the last moment: before core deletes a NodeClaim, and before it evicts a pod.
// A deletion cannot be called back.
package drain

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// snapshotMaxAge lets the many deletions and evictions of one moment share a snapshot.
const snapshotMaxAge = 250 * time.Millisecond

// Gate implements core.Gate. It is safe for concurrent use.
type Gate struct {
	clock     clock.Clock
	client    client.Client
	recorder  events.Recorder
	meter     ports.Meter
	catalog   *catalog.Catalog
	snapshots snapshot.Source
	history   *state.History
	// hold is also how long a pod that replaces a moved one is not moved for price.
	hold billing.Hold

	shared  singleflight.Group
	latest  atomic.Pointer[snapshot.Snapshot]
	turns   turns
	staying *expiring.Expiring
}

func NewGate(
	clk clock.Clock, kubeClient client.Client, recorder events.Recorder, meter ports.Meter, known *catalog.Catalog,
	snapshots snapshot.Source, history *state.History, hold billing.Hold,
) *Gate {
	return &Gate{
		clock: clk, client: kubeClient, recorder: recorder, meter: meter, catalog: known, snapshots: snapshots, history: history,
		hold: hold, turns: turns{taken: expiring.NewExpiringWithClock(clk)}, staying: expiring.NewExpiringWithClock(clk),
	}
}

func (g *Gate) snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	if latest := g.latest.Load(); latest != nil && g.clock.Since(latest.Taken) < snapshotMaxAge {
		return latest, nil
	}
	_, err, _ := g.shared.Do("snapshot", func() (any, error) {
		snapshot, err := g.snapshots(ctx)
		if err == nil {
			g.latest.Store(snapshot)
		}
		return snapshot, err
	})
	return g.latest.Load(), err
}

// recordMove keeps the pod that comes next from being moved for price.
func (g *Gate) recordMove(pod *protection.Pod, stopsIn time.Duration) {
	if pod.Workload != nil && g.hold > 0 {
		g.history.Add(protection.NewMove(pod.Workload, stopsIn, time.Duration(g.hold), g.clock.Now()))
	}
}
