// Package simulation runs the controller's own provisioning and disruption on a cluster in memory, for the commands.
package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	upcloudcloudprovider "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// Cluster is a copy of a cluster in memory, with core's state and scheduler. It cannot create a server.
type Cluster struct {
	*explain.Explainer

	store         *store
	clock         instantClock
	recorder      *blockRecorder
	catalog       *catalog.Catalog
	instanceTypes *instancetype.Provider
	stack         *core.Stack
	loads         *poolload.Reader
	planner       provisioning.Planner
	// freed is the quota of the removed nodes, less that of the launched ones.
	freed    quota.Amounts
	launches int
}

// instantClock skips the wait before core validates a command.
type instantClock struct{ clock.RealClock }

func (instantClock) After(time.Duration) <-chan time.Time { return time.After(0) }

// provider has only the read-only part. Core calls the other methods from controllers that a simulation does not run.
type provider struct {
	*upcloudcloudprovider.ReadOnly
	notImplemented
}

type notImplemented struct{ cloudprovider.CloudProvider }

// New copies the objects, of which no two may have one kind and name. ctx must hold core's options.
func New(ctx context.Context, known *catalog.Catalog, spent spending.Stored, objects []client.Object) (_ *Cluster, err error) {
	core.SetGlobals()
	c := &Cluster{store: newStore(objects), recorder: &blockRecorder{}, catalog: known}
	c.instanceTypes = instancetype.NewProvider(c.store, known, spent.Ledger, spent.Breaker, instancetype.NoOverlay)
	readOnly := upcloudcloudprovider.NewReadOnly(known, c.instanceTypes, repair.Toleration(repair.DefaultToleration))
	c.stack, err = core.NewStack(ctx, c.clock, c.store, c.store, c.recorder, provider{ReadOnly: readOnly}, true)
	if err != nil {
		return nil, err
	}
	c.setLoads(nil, 0)
	purchases := purchase.NewTracker(c.clock, c.store, c.recorder, c.stack, spent.Breaker, 0)
	c.Explainer = explain.NewExplainer(c.store, c.stack, c.instanceTypes, purchases, launch.NewPauses(), known)

	for _, object := range objects {
		err = errors.Join(err, c.inform(ctx, object))
	}
	for _, pods := range c.store.podsByNode {
		for _, pod := range pods {
			_ = c.stack.Cluster.UpdatePod(ctx, pod) // It fails only for a pod whose Node is gone.
		}
	}
	return c, err
}

// setLoads takes what the controller has stored of its NodePools' loads. With no hold, the rules for a load that changes are off.
func (c *Cluster) setLoads(histories map[string]load.History, hold billing.Hold) {
	stored := &state.Loads{}
	stored.Set(histories)
	c.loads = poolload.NewReader(c.clock, c.stack, c.instanceTypes, stored, hold)
	c.planner = provisioning.NewPlanner(c.stack, c.instanceTypes, c.loads, provisioning.NoRefusals)
}

// NewOffline is New for objects that no controller has seen, such as those of files. NodePools and NodeClasses count as Ready.
func NewOffline(ctx context.Context, known *catalog.Catalog, spent spending.Stored, objects []client.Object) (*Cluster, error) {
	ready := lo.Map(objects, func(object client.Object, _ int) client.Object { return asReady(object) })
	return New(ctx, known, spent, ready)
}

// asReady returns a copy. Its new UID keeps the instance types of an older object from being used.
func asReady(object client.Object) client.Object {
	stored, _ := object.DeepCopyObject().(client.Object)
	stored.SetUID(uuid.NewUUID())
	stored.SetResourceVersion("")
	stored.SetManagedFields(nil)
	stored.SetFinalizers(nil)
	stored.SetDeletionTimestamp(nil)
	if conditioned, ok := stored.(status.Object); ok {
		conditioned.SetConditions(nil)
		conditioned.StatusConditions().SetTrue(status.ConditionReady)
	}
	return stored
}

func (c *Cluster) inform(ctx context.Context, object client.Object) error {
	switch object := object.(type) {
	case *corev1.Node:
		node := object.DeepCopy()
		kube.HideSoftTaints(node)
		return c.stack.Cluster.UpdateNode(ctx, node)
	case *appsv1.DaemonSet:
		return c.stack.Cluster.UpdateDaemonSet(ctx, object)
	}
	return nil
}

// within returns a context in which the nodes that have been launched and removed count against these bounds.
func (c *Cluster) within(ctx context.Context, bounds core.AccountBounds) context.Context {
	return core.WithView(ctx, core.View{AccountBounds: bounds, FreedQuota: c.freed})
}

// launch is Create without the create request. It counts the node's quota, and stores nothing.
func (c *Cluster) launch(ctx context.Context, claim *karpv1.NodeClaim, bounds core.AccountBounds) (offer.Offer, error) {
	c.launches++
	claim.Name = fmt.Sprint(claim.GenerateName, "new-", c.launches)
	resolved, err := c.instanceTypes.ForNodeClaim(ctx, claim)
	if err != nil {
		return offer.Offer{}, err
	}
	availability := c.instanceTypes.AvailabilityIn(c.within(ctx, bounds), resolved.Pool, resolved.Set)
	launched, err := upcloudcloudprovider.LaunchSpec{Resolved: resolved, Claim: claim}.Simulate(availability)
	c.freed = c.freed.Minus(launched.Need)
	return launched, err
}

// Listing is one plan as a NodePool would launch it.
type Listing struct {
	offer.Offer

	Labels   map[string]string
	Obstacle offer.Obstacle
}

// Listings returns the plans that a NodePool allows, cheapest first. The NodePool need not be one of the Cluster's.
func (c *Cluster) Listings(ctx context.Context, pool *karpv1.NodePool) (listings []Listing, _ error) {
	class, err := c.instanceTypes.NodeClass(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	set, err := instancetype.NewSet(c.catalog.Snapshot(), class, pool)
	if err != nil {
		return nil, err
	}
	availability := c.instanceTypes.AvailabilityIn(ctx, pool, set)
	for _, entry := range set.Entries {
		if entry.Allowed {
			listings = append(listings, Listing{entry.Offer, set.Labels(entry.Plan), availability.Obstacle(&entry.Offer)})
		}
	}
	return listings, nil
}
