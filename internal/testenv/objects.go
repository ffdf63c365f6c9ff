package testenv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Name is the name of the NodeClass and of the NodePool that these functions return.
const Name = "default"

// The NodeClass's types must be in the global scheme before a fake client is built.
var registerTypes = sync.OnceFunc(func() { v1alpha2.AddToScheme(scheme.Scheme) })

// Kubernetes returns a builder of a fake client that has the indexes and status subresources of the controller's.
func Kubernetes(objects ...client.Object) *fake.ClientBuilder {
	registerTypes()
	builder := fake.NewClientBuilder().WithTypeConverters(managedfields.NewDeducedTypeConverter()).
		WithObjects(objects...).WithStatusSubresource(&v1alpha2.UpCloudNodeClass{})
	WithIndex(builder, "spec.nodeName", func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	WithIndex(builder, "spec.providerID", func(node *corev1.Node) string { return node.Spec.ProviderID })
	WithIndex(builder, "status.providerID", func(claim *karpv1.NodeClaim) string { return claim.Status.ProviderID })
	for field, of := range map[string]func(*karpv1.NodeClassReference) string{
		"group": func(ref *karpv1.NodeClassReference) string { return ref.Group },
		"kind":  func(ref *karpv1.NodeClassReference) string { return ref.Kind },
		"name":  func(ref *karpv1.NodeClassReference) string { return ref.Name },
	} {
		WithIndex(builder, "spec.nodeClassRef."+field, func(claim *karpv1.NodeClaim) string { return of(claim.Spec.NodeClassRef) })
		WithIndex(builder, "spec.template.spec.nodeClassRef."+field, func(pool *karpv1.NodePool) string { return of(pool.Spec.Template.Spec.NodeClassRef) })
	}
	return builder
}

// WithIndex adds an index on one field.
func WithIndex[T any, P interface {
	*T
	client.Object
}](builder *fake.ClientBuilder, field string, value func(P) string) {
	builder.WithIndex(P(new(T)), field, func(object client.Object) []string {
		typed, _ := object.(P)
		return []string{value(typed)}
	})
}

// NodeClassRef refers to NodeClass.
func NodeClassRef() *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind, Name: Name}
}

// NodeClass returns a Ready NodeClass with an empty spec.
func NodeClass() *v1alpha2.UpCloudNodeClass {
	class := &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: Name, UID: "class", Generation: 1}}
	class.Status.Template = &v1alpha2.Template{UUID: upcloudtest.TemplateID, Size: 10}
	class.StatusConditions().SetTrue(status.ConditionReady)
	return class
}

// NodePool returns a Ready NodePool of NodeClass that consolidates at once and has no disruption budget.
func NodePool(requirements ...karpv1.NodeSelectorRequirementWithMinValues) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: Name, UID: "pool"}}
	pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{NodeClassRef: NodeClassRef(), Requirements: requirements}
	pool.Spec.Disruption = karpv1.Disruption{
		ConsolidateAfter:    karpv1.MustParseNillableDuration("0s"),
		ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		Budgets:             []karpv1.Budget{{Nodes: "100%"}},
	}
	pool.StatusConditions().SetTrue(status.ConditionReady)
	return pool
}

// In requires a label to have one of the values.
func In(key string, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// NodeClaim returns a NodeClaim of NodePool with a provider ID, on which these conditions are true.
func NodeClaim(name string, conditions ...string) *karpv1.NodeClaim {
	sum := sha256.Sum256([]byte(name))
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now(),
			Labels: map[string]string{karpv1.NodePoolLabelKey: Name}, Annotations: map[string]string{},
		},
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: NodeClassRef()},
		Status: karpv1.NodeClaimStatus{NodeName: name, ProviderID: server.ID(fmt.Sprintf("00000000-0000-4000-8000-%x", sum[:6])).ProviderID()},
	}
	for _, condition := range conditions {
		claim.StatusConditions().SetTrue(condition)
	}
	return claim
}

// Node returns a Node with this status of its Ready condition.
func Node(name string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

// PendingPod returns a pod that kube-scheduler has found no node for. Requests are written as "cpu=500m".
func PendingPod(name string, requests ...string) *corev1.Pod {
	list := corev1.ResourceList{}
	for _, request := range requests {
		key, amount, _ := strings.Cut(request, "=")
		list[corev1.ResourceName(key)] = resource.MustParse(amount)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list}}}},
		Status: corev1.PodStatus{
			Phase:      corev1.PodPending,
			Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}},
		},
	}
}

// RunningPod returns a pod that runs on the node.
func RunningPod(name, nodeName string, requests ...string) *corev1.Pod {
	pod := PendingPod(name, requests...)
	pod.Spec.NodeName = nodeName
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
	return pod
}

// FailingLists makes a fake client fail to list one kind of object.
func FailingLists[List client.ObjectList]() interceptor.Funcs {
	return interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
		if _, fails := list.(List); fails {
			return io.ErrUnexpectedEOF
		}
		return c.List(ctx, list, options...)
	}}
}

// Replica is RunningPod for a pod of the ReplicaSet of the same name. It is not Ready, so no rule of protection keeps it.
func Replica(name, nodeName string, requests ...string) *corev1.Pod {
	pod := RunningPod(name, nodeName, requests...)
	pod.OwnerReferences = OwnedBy("ReplicaSet", name)
	return pod
}

// Snapshots describes the cluster with no recent move.
func Snapshots(reader client.Reader) snapshot.Source {
	return snapshot.NewSource(clock.RealClock{}, reader, true, state.NewHistory(time.Now()))
}
