package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// optInTimeout bounds each simulation for status and doctor, which have other things to show.
const optInTimeout = 15 * time.Second

// OptIn is what it would save to rebalance the nodes of older versions and of other providers too.
type OptIn struct {
	Pools []string `json:"pools"`
	// Nodes is how many more of the running nodes would be replaced.
	Nodes    int     `json:"nodes"`
	PerHour  float64 `json:"perHour"`
	Currency string  `json:"currency"`
	// Incomplete is set if the simulation ran out of time. The saving may then be higher.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Saving is the finding as a sentence without a full stop.
func (o *OptIn) Saving() string {
	amount := "about"
	if o.Incomplete {
		amount = "at least"
	}
	return fmt.Sprintf("rebalancing the nodes that an older version or another provider launched would save %s %s, and replace %d of today's nodes",
		amount, pricing.FromPerHour(o.PerHour).Format(o.Currency), o.Nodes)
}

// Command opts the NodePools in.
func (o *OptIn) Command() string {
	return fmt.Sprintf("kubectl annotate nodepool %s %s=true", strings.Join(o.Pools, " "), v1alpha2.AnnotationRebalance)
}

// poolsToOptIn returns the NodePools that have a node which is rebalanced only if they opt in.
func poolsToOptIn(pools []*karpv1.NodePool, claims []*karpv1.NodeClaim) []*karpv1.NodePool {
	return slices.DeleteFunc(slices.Clone(pools), func(pool *karpv1.NodePool) bool {
		return !slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool {
			return claim.Labels[karpv1.NodePoolLabelKey] == pool.Name && nodeclaim.Initialized(claim) && nodepool.SettingsOf(pool).NeedsOptIn(claim)
		})
	})
}

// FindOptIn returns nil if opting in would save nothing. It reads little from a cluster that has no such node.
func FindOptIn(ctx context.Context, c Config) (*OptIn, error) {
	pools, poolsErr := kube.ListNodePools(ctx, c.Cluster)
	claims, claimsErr := kube.ListNodeClaims(ctx, c.Cluster)
	if err := cmp.Or(poolsErr, claimsErr); err != nil || len(poolsToOptIn(pools, claims)) == 0 {
		return nil, err
	}
	p, err := newPreviewer(ctx, c)
	if err != nil {
		return nil, err
	}
	without, err := p.simulate(ctx, nil, optInTimeout)
	if err != nil {
		return nil, err
	}
	return p.optIn(ctx, without, optInTimeout)
}

// optIn takes what happens without opting in, so that the savings of consolidation are not counted.
func (p *previewer) optIn(ctx context.Context, without simulation.PreviewResult, timeout time.Duration) (*OptIn, error) {
	o := &OptIn{Currency: p.Catalog.Currency()}
	var edits []client.Object
	for _, live := range poolsToOptIn(p.pools, p.claims) {
		pool := live.DeepCopy()
		pool.Annotations = labels.Merge(pool.Annotations, labels.Set{v1alpha2.AnnotationRebalance: "true"})
		edits = append(edits, pool)
		o.Pools = append(o.Pools, pool.Name)
	}
	if len(edits) == 0 {
		return nil, nil //nolint:nilnil // There is nothing to report.
	}
	with, err := p.simulate(ctx, edits, timeout)
	saving := pricing.FromPerHour(without.Total().PerHourAfter - with.Total().PerHourAfter)
	switch {
	case err != nil:
		return nil, err
	case without.Incomplete || with.Incomplete && saving <= 0:
		return nil, fmt.Errorf("the simulation took over %s", timeout)
	case saving <= 0:
		return nil, nil //nolint:nilnil // There is nothing to report.
	}
	o.Nodes = max(0, with.Replaced()-without.Replaced())
	o.PerHour = saving.PerHour()
	o.Incomplete = with.Incomplete
	return o, nil
}
