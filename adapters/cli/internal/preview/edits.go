package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// edits returns the NodePools and NodeClasses as the cluster would store them.
func (p *previewer) edits(ctx context.Context, given validate.Edits) (edits []client.Object, _ error) {
	classes := kube.ByName(lo.ToSlicePtr(p.classes.Items))
	edited := map[string]*v1alpha2.UpCloudNodeClass{}
	for name, live := range classes {
		if given.HasValues && live.Spec.TemplateUUID == "" {
			edited[name] = live
		}
	}
	for _, class := range given.Classes {
		edited[class.Name] = class.UpCloudNodeClass
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		class, err := p.resolveClass(ctx, edited[name], classes[name], given.HasValues)
		if err != nil {
			return nil, err
		}
		classes[name] = class
		edits = append(edits, class)
	}
	for _, pool := range given.Pools {
		if name := pool.Spec.Template.Spec.NodeClassRef.Name; classes[name] == nil {
			return nil, fmt.Errorf("NodePool %s refers to %s %s, which does not exist; pass its file too", pool.Name, v1alpha2.Kind, name)
		}
		applied, err := p.applyPool(pool.NodePool)
		if err != nil {
			return nil, err
		}
		edits = append(edits, applied)
	}
	return edits, nil
}

// resolveClass runs the controller's checks. live is nil for a new NodeClass.
func (p *previewer) resolveClass(ctx context.Context, given, live *v1alpha2.UpCloudNodeClass, hasValues bool) (*v1alpha2.UpCloudNodeClass, error) {
	class := &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: given.Name}, Spec: given.Spec}
	resolving := given.Spec
	// The controller may have a default template, which only Helm values tell this command of.
	if live != nil && live.Spec.TemplateUUID == "" && !hasValues {
		resolving.TemplateUUID = cmp.Or(resolving.TemplateUUID, v1alpha2.UUID(nodeclass.Resolved(live.Status).Template.ID))
	}
	spec, err := nodeclass.Parse(resolving)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", v1alpha2.Kind, class.Name, err)
	}
	report := p.Resolver.Resolve(ctx, spec, domain.Resolved{})
	if failure := cmp.Or(report.Credentials, report.Network, report.Template, report.ServerGroup, report.Plans); failure != nil {
		return nil, fmt.Errorf("%s %s would not be Ready, and would launch no node: %s", v1alpha2.Kind, class.Name, failure.Error())
	}
	nodeclass.SetResolved(&class.Status, report.Resolved)
	if resolving.TemplateUUID != given.Spec.TemplateUUID {
		class.Status.GPUTemplate = live.Status.GPUTemplate
	}
	return class, nil
}

// applyPool keeps the annotations that were added by hand.
func (p *previewer) applyPool(given *karpv1.NodePool) (*karpv1.NodePool, error) {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: given.Name, Annotations: given.Annotations}, Spec: given.Spec}
	live := kube.ByName(p.pools)[given.Name]
	if live == nil {
		p.warnings = append(p.warnings, "NodePool "+given.Name+" is new. The NodePools that exist stay.")
		return pool, nil
	}
	if (live.Spec.Replicas == nil) != (given.Spec.Replicas == nil) {
		return nil, fmt.Errorf("NodePool %s cannot gain or lose spec.replicas; create a NodePool with another name", given.Name)
	}
	if !ptr.Equal(live.Spec.Replicas, given.Spec.Replicas) {
		p.warnings = append(p.warnings, "The change to spec.replicas of NodePool "+given.Name+" is not counted.")
		pool.Spec.Replicas = live.Spec.Replicas
	}
	kept := lo.OmitBy(live.Annotations, func(key, _ string) bool { return wasApplied(live, key) })
	pool.Annotations = labels.Merge(kept, given.Annotations)
	return pool, nil
}

// wasApplied reports whether an annotation came from a manifest. Helm, `kubectl apply` and server-side apply remove it if the next manifest lacks it.
func wasApplied(pool *karpv1.NodePool, key string) bool {
	return slices.ContainsFunc(pool.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		applies := entry.Operation == metav1.ManagedFieldsOperationApply || entry.Manager == "helm" || entry.Manager == "kubectl-client-side-apply"
		return applies && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+key+`"`)
	})
}
