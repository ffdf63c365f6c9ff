package simulation

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// store is a Kubernetes client over objects in memory.
type store struct {
	client.Client

	// The fake client would encode all pods for each list.
	podsByNode map[string][]*corev1.Pod
	// The fake client would drop a NodePool's empty maps and lists, which changes its hash.
	pools map[string]*karpv1.NodePool
}

// newStore leaves out the pods that are on no node or have ended.
func newStore(objects []client.Object) *store {
	s := &store{podsByNode: map[string][]*corev1.Pod{}, pools: map[string]*karpv1.NodePool{}}
	// The default converter parses all of Kubernetes' schemas for server-side apply, which takes longer than a small estimate.
	builder := fake.NewClientBuilder().WithTypeConverters(managedfields.NewDeducedTypeConverter()).WithStatusSubresource(&karpv1.NodeClaim{})
	for _, object := range objects {
		if pod, isPod := object.(*corev1.Pod); isPod {
			if pod.Spec.NodeName != "" && !podutils.IsTerminal(pod) {
				s.podsByNode[pod.Spec.NodeName] = append(s.podsByNode[pod.Spec.NodeName], pod)
			}
			continue
		}
		stored, _ := object.DeepCopyObject().(client.Object)
		if pool, isPool := stored.(*karpv1.NodePool); isPool {
			s.pools[pool.Name] = pool
			continue
		}
		stored.SetManagedFields(nil)
		if stored.GetDeletionTimestamp() == nil {
			stored.SetFinalizers(nil)
		} else {
			// The fake client refuses an object that is being deleted and has no finalizer.
			stored.SetFinalizers([]string{karpv1.TerminationFinalizer})
		}
		builder.WithObjects(stored)
	}
	s.Client = builder.Build()
	return s
}

// Get implements client.Reader. It finds no pod.
func (s *store) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if pool, isPool := object.(*karpv1.NodePool); isPool && s.pools[key.Name] != nil {
		s.pools[key.Name].DeepCopyInto(pool)
		return nil
	}
	return s.Client.Get(ctx, key, object, options...)
}

// List implements client.Reader. It always returns all NodePools.
func (s *store) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list := list.(type) {
	case *corev1.PodList:
		s.listPods(list, options)
	case *karpv1.NodePoolList:
		list.Items = nil
		for _, name := range slices.Sorted(maps.Keys(s.pools)) {
			list.Items = append(list.Items, *s.pools[name].DeepCopy())
		}
	default:
		return s.Client.List(ctx, list, options...)
	}
	return nil
}

// listPods knows one field, spec.nodeName.
func (s *store) listPods(pods *corev1.PodList, options []client.ListOption) {
	wanted := (&client.ListOptions{LabelSelector: labels.Everything(), FieldSelector: fields.Everything()}).ApplyOptions(options)
	nodes := slices.Sorted(maps.Keys(s.podsByNode))
	if node, isSet := wanted.FieldSelector.RequiresExactMatch("spec.nodeName"); isSet {
		nodes = []string{node}
	}
	pods.Items = nil
	for _, node := range nodes {
		for _, pod := range s.podsByNode[node] {
			if (wanted.Namespace == "" || wanted.Namespace == pod.Namespace) && wanted.LabelSelector.Matches(labels.Set(pod.Labels)) {
				pods.Items = append(pods.Items, *pod.DeepCopy())
			}
		}
	}
}

// bind adds a copy of the pod to a node.
func (s *store) bind(pod *corev1.Pod, node string) *corev1.Pod {
	bound := pod.DeepCopy()
	bound.Spec.NodeName = node
	s.podsByNode[node] = append(s.podsByNode[node], bound)
	return bound
}
