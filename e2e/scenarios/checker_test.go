package scenarios

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// checker verifies a chaos run against the simulator's ledger and the API server's
// record of pods and NodeClaims. It asks the controller nothing.
type checker struct {
	*audit.Auditor

	// faultedNodes holds the names of the nodes that had a fault injected.
	// unevicted holds the pods with a PodDisruptionBudget that ended on other nodes without an eviction.
	faultedNodes, unevicted sync.Map
	// stop ends the watches on pods and NodeClaims.
	stop context.CancelFunc
	// liftPoolLimit is called when the NodePool "default" loses its spend limit.
	liftPoolLimit func()
}

// The spend limits of a chaos run, in cents per hour, and its billing period.
const (
	chaosClusterLimit = 220
	chaosPoolLimit    = 15
	chaosPeriod       = 2 * time.Minute
)

func newChecker(c *cluster) *checker {
	k := &checker{Auditor: audit.New(c.Cloud, chaosPeriod)}
	k.Limit("", chaosClusterLimit)
	k.liftPoolLimit = k.Limit("default", chaosPoolLimit)
	api, err := kubernetes.NewForConfig(c.Admin)
	c.must(err)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(api.CoreV1().RESTClient(), "pods", corev1.NamespaceDefault, func(o *metav1.ListOptions) { o.LabelSelector = "app in (guarded, moved)" }),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{UpdateFunc: k.watchPod},
	})
	var watching context.Context
	watching, k.stop = context.WithCancel(c.t.Context())
	go informer.RunWithContext(watching)

	objects, err := metadata.NewForConfig(c.Admin)
	c.must(err)
	resource := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	claims := metadatainformer.NewFilteredMetadataInformer(objects, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	_, err = claims.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: k.watchNodeClaim, UpdateFunc: func(_, current any) { k.watchNodeClaim(current) }})
	c.must(err)
	go claims.RunWithContext(watching)
	return k
}

// watchPod records a running pod that ends on a healthy node without an
// eviction. The API server grants an eviction only within the pod's budget.
func (k *checker) watchPod(old, current any) {
	before, _ := old.(*corev1.Pod)
	pod, _ := current.(*corev1.Pod)
	runs := func(p *corev1.Pod) bool { return testbed.Running(*p) && p.DeletionTimestamp == nil }
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" })
	if runs(before) && !runs(pod) && !evicted && !k.hasNodeFault(pod.Spec.NodeName) {
		k.unevicted.Store(pod.Name+" on "+pod.Spec.NodeName, true)
	}
}

func (k *checker) hasNodeFault(nodeName string) bool {
	_, found := k.faultedNodes.Load(nodeName)
	return found
}

func (k *checker) watchNodeClaim(object any) { k.SawNodeClaim(object.(metav1.Object)) }

func (k *checker) violations() (found []string) {
	for pod := range k.unevicted.Range {
		found = append(found, fmt.Sprint("a PodDisruptionBudget was bypassed: ", pod))
	}
	return append(found, k.Violations()...)
}
