package nodeclass

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// warnings are those that need the class's pools, or the object itself.
func (c *StatusController) warnings(ctx context.Context, class *v1alpha2.UpCloudNodeClass, spec domain.Spec) ([]string, error) {
	var pools karpv1.NodePoolList
	if err := c.config.Client.List(ctx, &pools, nodepoolutils.ForNodeClass(class)); err != nil {
		return nil, fmt.Errorf("listing the class's NodePools: %w", err)
	}
	warnings, err := LimitWarnings(ctx, c.config.Client, c.config.Quota.Room())
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, Ignored(class.Spec)...)
	for _, pool := range pools.Items {
		warnings = append(warnings, UnseenByPool(spec, &pool)...)
	}
	slices.Sort(warnings)
	return warnings, nil
}

// Ignored warns of fields that are accepted only so that older manifests apply.
func Ignored(spec v1alpha2.UpCloudNodeClassSpec) []string {
	if spec.AntiAffinity != nil && *spec.AntiAffinity {
		return []string{"spec.antiAffinity has no effect; make a server group with anti-affinity and name it in spec.serverGroupUUID"}
	}
	return nil
}

// UnseenByPool warns of labels and taints that Karpenter cannot plan with, as it reads only the pool.
func UnseenByPool(spec domain.Spec, pool *karpv1.NodePool) []string {
	var warnings []string
	template := pool.Spec.Template
	for key, value := range spec.Labels {
		if actual, ok := template.Labels[key]; !ok || actual != value {
			warnings = append(warnings, fmt.Sprintf(
				"NodePool %s lacks the label %s=%s, so no node is launched for a pod that selects it; add it to the pool's template", pool.Name, key, value))
		}
	}
	declared := slices.Concat(template.Spec.Taints, template.Spec.StartupTaints)
	for _, taint := range spec.Taints {
		if !slices.ContainsFunc(declared, func(t corev1.Taint) bool { return t.Key == taint.Key && string(t.Effect) == taint.Effect }) {
			warnings = append(warnings, fmt.Sprintf(
				"NodePool %s lacks the taint %s:%s, so nodes are bought again and again for pods that do not tolerate it; add it to the pool's template",
				pool.Name, taint.Key, taint.Effect))
		}
	}
	return warnings
}
