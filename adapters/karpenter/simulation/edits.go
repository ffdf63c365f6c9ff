package simulation

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// applyEdits stores the edits, and removes from each NodePool the settings that only delay a disruption.
func (s *preview) applyEdits(ctx context.Context) error {
	if err := s.recordFieldHashes(ctx); err != nil {
		return err
	}
	for _, edit := range s.Edits {
		if err := s.apply(ctx, edit); err != nil {
			return err
		}
	}
	for _, pool := range s.store.pools {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, karpv1.NodePoolHashAnnotationKey, pool.Hash())
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, karpv1.NodePoolHashVersionAnnotationKey, karpv1.NodePoolHashVersion)
		if pool.Spec.Disruption.ConsolidateAfter.Duration != nil {
			pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
		}
		pool.Spec.Disruption.Budgets = whenOpen(pool, s.clock.Now())
	}
	return nil
}

// recordFieldHashes lets the cause of a drift be named for NodeClaims that the controller has recorded nothing on.
func (s *preview) recordFieldHashes(ctx context.Context) error {
	claims, err := kube.ListNodeClaims(ctx, s.store)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		resolved, err := s.instanceTypes.ForNodeClaim(ctx, claim)
		if err != nil {
			return err
		}
		if hashes, isCurrent := cloudprovider.FieldHashes(resolved, claim); isCurrent {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationFieldHashes, hashes)
			if err := s.store.Update(ctx, claim); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply creates or replaces an object, and makes it Ready.
func (s *preview) apply(ctx context.Context, edit client.Object) error {
	stored := asReady(edit)
	if pool, isPool := stored.(*karpv1.NodePool); isPool {
		s.store.pools[pool.Name] = pool
		return nil
	}
	if err := s.store.Delete(ctx, stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	return s.store.Create(ctx, stored)
}

// scheduleHorizon is how far ahead an open window of a scheduled budget is looked for, in steps of scheduleStep.
const (
	scheduleHorizon = 32 * 24 * time.Hour
	scheduleStep    = 5 * time.Minute
)

// whenOpen returns, without schedules, the budgets that apply for each reason at the first time that they allow a disruption.
func whenOpen(pool *karpv1.NodePool, now time.Time) (open []karpv1.Budget) {
	if !slices.ContainsFunc(pool.Spec.Disruption.Budgets, func(b karpv1.Budget) bool { return b.Schedule != nil }) {
		return pool.Spec.Disruption.Budgets
	}
	for _, reason := range []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized} {
		allowed := nodepool.Budget(pool, reason)
		at := now
		for allowed(1, at) == 0 && at.Sub(now) < scheduleHorizon {
			at = at.Add(scheduleStep)
		}
		for _, budget := range nodepool.BudgetsAt(pool, reason, at) {
			open = append(open, karpv1.Budget{Reasons: []karpv1.DisruptionReason{reason}, Nodes: budget.Nodes})
		}
	}
	return open
}
