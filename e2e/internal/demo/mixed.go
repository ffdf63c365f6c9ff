package demo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// mixedWorkloads are too large for the room that the earlier nodes have left.
var mixedWorkloads = []struct {
	name     string
	replicas int32
	requests []string
}{
	{"search", 1, []string{"cpu=7", "memory=12Gi"}},
	{"api", 3, []string{"cpu=3500m", "memory=4Gi"}},
	{"cache", 2, []string{"cpu=1", "memory=27Gi"}},
}

// deployMixed shows a batch that is split among several plans.
func (d *demo) deployMixed(ctx context.Context) error {
	earlier := len(d.sandbox.Cloud.Ledger(upcloudtest.ServerCreated))
	for _, w := range mixedWorkloads {
		if err := d.sandbox.Client.Create(ctx, testbed.Deployment(w.name, w.replicas, w.requests...)); err != nil {
			return err
		}
		d.printf("Created: %d × %s, each requesting %s.", w.replicas, w.name, strings.Join(w.requests, " and "))
	}
	for _, w := range mixedWorkloads {
		if err := d.awaitPods(ctx, w.name, w.replicas, "running", testbed.Running); err != nil {
			return err
		}
	}
	var plans []string
	for _, entry := range d.sandbox.Cloud.Ledger(upcloudtest.ServerCreated)[earlier:] {
		plans = append(plans, entry.Server.Plan.Name)
	}
	slices.Sort(plans)
	d.printf("All are running, on %s.", strings.Join(plans, ", "))

	var claims karpv1.NodeClaimList
	if err := d.sandbox.Client.List(ctx, &claims); err != nil {
		return err
	}
	explanations := sets.New[string]()
	for _, claim := range claims.Items {
		explanations.Insert(claim.Annotations[v1alpha2.Group+"/packing"])
	}
	if explanations.Delete("").Len() == 0 {
		return errors.New("the mixed pods got the same nodes as stock Karpenter would launch")
	}
	for _, explanation := range sets.List(explanations) {
		d.printf("Each node's PlanChosen event says that %s.", explanation)
	}
	return d.checkRate(ctx)
}
