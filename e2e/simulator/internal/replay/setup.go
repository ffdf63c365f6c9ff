package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// Manifests is the user's objects. Where it has none of a kind, the simulator's own are used.
type Manifests struct {
	NodePools   []*karpv1.NodePool
	NodeClasses []*v1alpha2.UpCloudNodeClass
	DaemonSets  []*appsv1.DaemonSet
	LimitRanges []*corev1.LimitRange
}

// PlainPool is a NodePool with no requirements and no limits.
func PlainPool(name, class string) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind, Name: class}
	pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{}
	pool.Spec.Template.Spec.ExpireAfter = karpv1.MustParseNillableDuration("720h")
	pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
	return pool
}

// withDefaults adds an empty NodeClass for each that a NodePool names, if there is no NodeClass at all.
func (m Manifests) withDefaults() Manifests {
	if len(m.NodePools) == 0 {
		class := lo.FirstOr(m.NodeClasses, &v1alpha2.UpCloudNodeClass{})
		m.NodePools = []*karpv1.NodePool{PlainPool("default", cmp.Or(class.Name, "default"))}
	}
	if len(m.NodeClasses) == 0 {
		for _, name := range lo.UniqMap(m.NodePools, func(pool *karpv1.NodePool, _ int) string { return classOf(pool) }) {
			m.NodeClasses = append(m.NodeClasses, &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
	}
	if len(m.DaemonSets) == 0 {
		m.DaemonSets = testbed.TypicalDaemonSets()
	}
	return m
}

func classOf(pool *karpv1.NodePool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }

func (m Manifests) classFor(pool *karpv1.NodePool) (_ *v1alpha2.UpCloudNodeClass, found bool) {
	return lo.Find(m.NodeClasses, func(class *v1alpha2.UpCloudNodeClass) bool { return class.Name == classOf(pool) })
}

// Check fails if a NodePool names a NodeClass that is missing.
func (m Manifests) Check() error {
	m = m.withDefaults()
	for _, pool := range m.NodePools {
		if _, found := m.classFor(pool); !found {
			return fmt.Errorf("NodePool %q names the %s %q, which the manifests lack; add it", pool.Name, v1alpha2.Kind, classOf(pool))
		}
	}
	return nil
}

// tolerations is what a trace's pods get. If every NodePool has a taint, the trace must be meant for them.
func (m Manifests) tolerations() (all []corev1.Toleration) {
	m = m.withDefaults()
	for _, pool := range m.NodePools {
		class, _ := m.classFor(pool) // Check has found it.
		taints := slices.Concat(pool.Spec.Template.Spec.Taints, nodeclass.TaintsMissingFrom(pool, class))
		if _, isDedicated := podspec.UntoleratedTaint(&corev1.Pod{}, taints); !isDedicated {
			return nil
		}
		for _, taint := range taints {
			all = append(all, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
		}
	}
	return all
}

// Install creates the objects, as the policy edits them. It leaves out what refers to things that only the user's account or cluster has.
func (r Request) Install(ctx context.Context, bed *testbed.Testbed) error {
	m := r.Manifests.withDefaults()
	var objects []client.Object
	for _, limitRange := range m.LimitRanges {
		objects = append(objects, limitRange.DeepCopy())
	}
	for _, daemonSet := range m.DaemonSets {
		objects = append(objects, simulatedDaemonSet(daemonSet))
	}
	for _, class := range m.NodeClasses {
		objects = append(objects, simulatedClass(class, r.Policy))
	}
	for _, pool := range m.NodePools {
		pool = simulatedPool(pool)
		r.Policy.edit(pool, r.NodeGroupPlan)
		objects = append(objects, pool)
	}
	for _, object := range objects {
		if err := replace(ctx, bed.Client, object); err != nil {
			return fmt.Errorf("creating %q: %w", object.GetName(), err)
		}
	}
	return nil
}

func simulatedDaemonSet(daemonSet *appsv1.DaemonSet) *appsv1.DaemonSet {
	daemonSet = daemonSet.DeepCopy()
	daemonSet.Status = appsv1.DaemonSetStatus{}
	template := &daemonSet.Spec.Template
	// The controller would create pods without end if the selector did not match them.
	template.Labels = lo.Assign(template.Labels, map[string]string{"daemonset": daemonSet.Name})
	daemonSet.Spec.Selector = &metav1.LabelSelector{MatchLabels: template.Labels}
	template.Spec.Volumes = nil
	if !strings.HasPrefix(template.Spec.PriorityClassName, "system-") {
		template.Spec.PriorityClassName = ""
	}
	for i := range template.Spec.Containers {
		template.Spec.Containers[i].ReadinessProbe = nil
	}
	return daemonSet
}

// simulatedPool fits the simulated cluster's one zone. It has no startup taints, because no pod there would remove them.
func simulatedPool(pool *karpv1.NodePool) *karpv1.NodePool {
	pool = pool.DeepCopy()
	template := &pool.Spec.Template.Spec
	template.StartupTaints = nil
	template.Requirements = slices.DeleteFunc(template.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return r.Key == corev1.LabelTopologyZone || r.Key == corev1.LabelTopologyRegion
	})
	return pool
}

// longestStay is how long an empty node may rightly stay: its paid hour, consolidateAfter, and a day if a budget has a schedule.
func (m Manifests) longestStay() time.Duration {
	var longest time.Duration
	for _, pool := range m.NodePools {
		stay := lo.FromPtr(pool.Spec.Disruption.ConsolidateAfter.Duration)
		if slices.ContainsFunc(pool.Spec.Disruption.Budgets, func(budget karpv1.Budget) bool { return budget.Schedule != nil }) {
			stay += 24 * time.Hour
		}
		longest = max(longest, stay)
	}
	return min(longest, maxStay) + Timeout
}

func simulatedClass(class *v1alpha2.UpCloudNodeClass, policy Policy) *v1alpha2.UpCloudNodeClass {
	class = class.DeepCopy()
	class.Spec.TemplateUUID = ""
	class.Spec.ServerGroupUUID = ""
	class.Spec.UserData = ""
	if policy == NodeGroup {
		class.Spec.PlanFilter = nil
	}
	return class
}

// replace takes the place of an object of the same name, such as one of UKS's DaemonSets. It drops what a cluster has added to the object.
func replace(ctx context.Context, admin client.Client, object client.Object) error {
	object.SetResourceVersion("")
	object.SetOwnerReferences(nil)
	object.SetManagedFields(nil)
	object.SetFinalizers(nil)
	object.SetDeletionTimestamp(nil)
	if isNamespaced, _ := admin.IsObjectNamespaced(object); isNamespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), corev1.NamespaceDefault))
	}
	if err := admin.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
		return err
	}
	return admin.Create(ctx, object)
}
