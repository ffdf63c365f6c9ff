// Package drain applies the rules of protection at the last moment: before core deletes a NodeClaim, and before it evicts a pod.
//
// Core has no hook at either point, and a deletion cannot be called back. So core's controllers are given a client that asks a Gate first.
package drain

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// The names of core's controllers, which they put in their contexts.
const (
	disruptionQueue = "disruption.queue"
	evictionQueue   = "eviction-queue"
	reboot          = "nodeclaim.reboot"
	legacyRepair    = "node.health"
	staticScaleDown = "static.deprovisioning"
)

// snapshotMaxAge lets the many deletions and evictions of one moment share a snapshot.
const snapshotMaxAge = 250 * time.Millisecond

// Config is what a Gate needs.
type Config struct {
	Clock     clock.Clock
	Client    client.Client
	Recorder  events.Recorder
	Meter     ports.Meter
	Catalog   *catalog.Catalog
	Snapshots snapshot.Source
	History   *state.History
	// Period is UpCloud's billing period. Stay is how long a pod that replaces a moved one is not moved for price.
	Period billing.Period
	Stay   time.Duration
}

// Gate is safe for concurrent use.
type Gate struct {
	config     Config
	successors Successors
	// queue is set by Follow.
	queue *coredisruption.Queue

	shared singleflight.Group
	latest atomic.Pointer[snapshot.Snapshot]
	turns  turns
}

// NewGate returns a Gate. Call Follow before core's controllers start.
func NewGate(config Config) *Gate {
	return &Gate{
		config:     config,
		successors: Successors{Clock: config.Clock, Client: config.Client},
		turns:      turns{taken: expiring.NewExpiringWithClock(config.Clock)},
	}
}

// Follow gives the Gate core's queue of commands, which is itself built with the Gate's client.
func (g *Gate) Follow(queue *coredisruption.Queue) { g.queue = queue }

// Client returns the client for core's controllers.
func (g *Gate) Client() client.Client { return gatedClient{Client: g.config.Client, gate: g} }

func (g *Gate) snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	if latest := g.latest.Load(); latest != nil && g.config.Clock.Since(latest.Taken) < snapshotMaxAge {
		return latest, nil
	}
	_, err, _ := g.shared.Do("snapshot", func() (any, error) {
		snapshot, err := g.config.Snapshots(ctx)
		if err == nil {
			g.latest.Store(snapshot)
		}
		return snapshot, err
	})
	return g.latest.Load(), err
}

// recordMove keeps the pod that comes next from being moved for price.
func (g *Gate) recordMove(pod *protection.Pod, stopsIn time.Duration) {
	if pod.Workload != nil && g.config.Stay > 0 {
		g.config.History.Add(protection.NewMove(pod.Workload, stopsIn, g.config.Stay, g.config.Clock.Now()))
	}
}

func (g *Gate) release(ctx context.Context, snapshot *snapshot.Snapshot, pod *protection.Pod) error {
	if err := g.successors.Release(ctx, snapshot.Source(pod)); err != nil {
		return fmt.Errorf("releasing pod %s from its ReplicaSet: %w", pod.Name, err)
	}
	g.recordMove(pod, 0)
	g.config.Recorder.Publish(successorStarted(snapshot.Owner(pod), pod))
	return nil
}

type gatedClient struct {
	client.Client

	gate *Gate
}

func (c gatedClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	remove := func() error { return c.Client.Delete(ctx, object, options...) }
	claim, isClaim := object.(*karpv1.NodeClaim)
	pod, isPod := object.(*corev1.Pod)
	switch caller := injection.GetControllerName(ctx); {
	case isClaim && caller == disruptionQueue:
		return c.gate.deleteCandidate(ctx, claim, remove)
	case isClaim && (caller == reboot || caller == legacyRepair):
		return c.gate.deleteUnhealthy(ctx, claim, remove)
	case isPod && caller == evictionQueue:
		return c.gate.forceOut(ctx, pod, remove)
	}
	return remove()
}

func (c gatedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pods, isPods := list.(*corev1.PodList); err == nil && isPods && injection.GetControllerName(ctx) == staticScaleDown {
		return c.gate.rankForScaleDown(ctx, kube.SelectedNode(options), pods)
	}
	return err
}

func (c gatedClient) SubResource(name string) client.SubResourceClient {
	if name == "eviction" {
		return gatedEvictions{SubResourceClient: c.Client.SubResource(name), gate: c.gate}
	}
	return c.Client.SubResource(name)
}

type gatedEvictions struct {
	client.SubResourceClient

	gate *Gate
}

func (e gatedEvictions) Create(ctx context.Context, object, eviction client.Object, options ...client.SubResourceCreateOption) error {
	evict := func() error { return e.SubResourceClient.Create(ctx, object, eviction, options...) }
	if pod, isPod := object.(*corev1.Pod); isPod {
		return e.gate.evict(ctx, pod, evict)
	}
	return evict()
}
