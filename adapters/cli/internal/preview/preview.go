// Package preview says what the controller would do to a running cluster, with or without some edits. It changes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
)

// timeout bounds one simulation.
const timeout = 3 * time.Minute

// Config is what a preview reads.
type Config struct {
	Settings config.Settings
	Cluster  *connection.Cluster
	// Catalog does not have to be refreshed first.
	Catalog  *catalog.Catalog
	Resolver *readiness.Resolver
}

// Preview is the result of the command.
type Preview struct {
	simulation.PreviewResult

	Currency      string  `json:"currency"`
	PerHourBefore float64 `json:"perHourBefore"`
	PerHourAfter  float64 `json:"perHourAfter"`
	// QuotaKnown is false if the token may not read the account's quota.
	QuotaKnown bool     `json:"quotaKnown"`
	Warnings   []string `json:"warnings,omitempty"`
	// OptIn is looked for only if there are no edits.
	OptIn *OptIn `json:"optIn,omitempty"`
}

type previewer struct {
	Config

	objects    []client.Object
	pools      []*karpv1.NodePool
	claims     []*karpv1.NodeClaim
	classes    v1alpha2.UpCloudNodeClassList
	loads      map[string]load.History
	hasBuffers bool
	warnings   []string
}

func newPreviewer(ctx context.Context, c Config) (*previewer, error) {
	_ = c.Catalog.Refresh(ctx) // What a preview needs is checked next.
	known := c.Catalog.Snapshot()
	if err := cmp.Or(readiness.Diagnose(known.Cluster.Err), known.MissingToOffer(), known.DNS.Missing("the cluster's DNS address")); err != nil {
		return nil, err
	}
	p := &previewer{Config: c, loads: c.Cluster.Loads(ctx)}
	if err := p.readCluster(ctx); err != nil {
		return nil, err
	}
	// Another cluster's zone and network would make every node look drifted.
	for i := range p.classes.Items {
		if network := p.classes.Items[i].Status.NetworkUUID; network != "" && network != known.Cluster.Value.NetworkID {
			return nil, errors.New("the kubeconfig and the cluster ID name different clusters; check --context and --cluster-id")
		}
	}
	return p, nil
}

// Make simulates the edits, which may be empty.
func Make(ctx context.Context, c Config, given validate.Edits) (*Preview, error) {
	p, err := newPreviewer(ctx, c)
	if err != nil {
		return nil, err
	}
	edits, err := p.edits(ctx, given)
	if err != nil {
		return nil, err
	}
	result, err := p.simulate(ctx, edits, timeout)
	if err != nil {
		return nil, err
	}
	total := result.Total()
	preview := &Preview{
		PreviewResult: result, Currency: p.Catalog.Currency(), PerHourBefore: total.PerHourBefore, PerHourAfter: total.PerHourAfter, QuotaKnown: len(c.Catalog.Quota().Levels()) > 0,
		Warnings: slices.Concat(p.warnings, p.overSpendLimits(ctx, result, edits)),
	}
	if !given.IsEmpty() || result.Incomplete {
		return preview, nil
	}
	preview.OptIn, err = p.optIn(ctx, result, timeout)
	if err != nil {
		preview.Warnings = append(preview.Warnings, "What opting in to rebalancing would save is not shown: "+err.Error())
	}
	return preview, nil
}

func (p *previewer) simulate(ctx context.Context, edits []client.Object, timeout time.Duration) (simulation.PreviewResult, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cluster, err := simulation.New(ctx, p.Catalog, spending.NothingStored(), p.objects)
	if err != nil {
		return simulation.PreviewResult{}, fmt.Errorf("loading the cluster: %w", err)
	}
	return cluster.Preview(ctx, simulation.PreviewInput{Edits: edits, Hold: p.Settings.Hold, Loads: p.loads, KeepsEmptyNodes: p.hasBuffers})
}

// overSpendLimits warns of each limit that the fleet would grow past. The controller would stop replacing nodes there.
func (p *previewer) overSpendLimits(ctx context.Context, result simulation.PreviewResult, edits []client.Object) (warnings []string) {
	stored, err := p.Cluster.Spending(ctx)
	if err != nil {
		warnings = append(warnings, "The cluster's spend limit was not checked: "+err.Error())
	}
	pools := slices.Clone(p.pools)
	for _, edit := range edits {
		if pool, ok := edit.(*karpv1.NodePool); ok {
			pools = append(slices.DeleteFunc(pools, func(live *karpv1.NodePool) bool { return live.Name == pool.Name }), pool)
		}
	}
	costs := map[string]simulation.Pool{"": result.Total()}
	for _, pool := range result.Pools {
		costs[pool.Name] = pool
	}
	for _, level := range nodepool.SpendLevels(stored.Ledger, pools) {
		if cost := costs[level.Pool]; cost.PerHourAfter > max(cost.PerHourBefore, level.Limit.PerHour()) {
			warnings = append(warnings, fmt.Sprintf("The cost would exceed %s, %s, so some replacements would wait until it is raised.", level.Name(), level.Limit.Format(p.Catalog.Currency())))
		}
	}
	return warnings
}

// readCluster reads what a simulation needs.
func (p *previewer) readCluster(ctx context.Context) (err error) {
	p.hasBuffers = len(p.Cluster.BuffersWithReplicas(ctx)) > 0
	var pods corev1.PodList
	p.objects, err = p.Cluster.Read(ctx,
		&p.classes, &pods, &corev1.NodeList{}, &appsv1.DaemonSetList{}, &corev1.NamespaceList{}, &corev1.LimitRangeList{}, &policyv1.PodDisruptionBudgetList{},
		&corev1.PersistentVolumeClaimList{}, &corev1.PersistentVolumeList{}, &storagev1.StorageClassList{}, &storagev1.CSINodeList{},
	)
	if meta.IsNoMatchError(err) {
		return errors.New("the provider is not installed in this cluster; check --context, or use the estimate command")
	} else if err != nil {
		return err
	}
	workloads, err := p.Cluster.Read(ctx,
		&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &appsv1.StatefulSetList{}, &corev1.ServiceList{}, &corev1.ResourceQuotaList{})
	if err != nil {
		p.warnings = append(p.warnings, fmt.Sprintf("Nodes with a workload's last Ready pods are taken to stay (%v).", err))
	}
	p.objects = append(p.objects, workloads...)
	var poolsErr, claimsErr error
	p.pools, poolsErr = kube.ListNodePools(ctx, p.Cluster)
	p.claims, claimsErr = kube.ListNodeClaims(ctx, p.Cluster)
	p.objects = connection.Append(p.objects, p.pools)
	p.objects = connection.Append(p.objects, p.claims)
	p.warnOfOmissions(ctx, pods.Items)
	return cmp.Or(poolsErr, claimsErr)
}

// warnOfOmissions names what the controller takes into account, and the simulation does not.
func (p *previewer) warnOfOmissions(ctx context.Context, pods []corev1.Pod) {
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return podutils.IsProvisionable(&pod) }) {
		p.warnings = append(p.warnings, "Pending pods are not counted. They may get more nodes.")
	}
	if slices.ContainsFunc(p.claims, func(claim *karpv1.NodeClaim) bool {
		return !nodeclaim.Initialized(claim) || claim.DeletionTimestamp != nil
	}) {
		p.warnings = append(p.warnings, "Some nodes are starting or being removed, so the result may change in a few minutes.")
	}
	if p.hasBuffers {
		p.warnings = append(p.warnings, "CapacityBuffers are not counted, and empty nodes are taken to stay. The controller may keep more spare room.")
	}
	var overlays v1alpha1.NodeOverlayList
	if err := p.Cluster.List(ctx, &overlays); err == nil && len(overlays.Items) > 0 {
		p.warnings = append(p.warnings, "NodeOverlays are not applied. The controller may choose other plans.")
	}
}
