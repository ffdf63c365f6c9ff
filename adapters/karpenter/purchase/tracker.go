package purchase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// Tracker connects the circuit breaker for wasted purchases to NodeClaims and pods.
type Tracker struct {
	clock clock.PassiveClock
	// client reads from the manager's cache.
	client   client.Client
	recorder events.Recorder
	breaker  *spending.CircuitBreaker
}

func NewTracker(clk clock.PassiveClock, kubeClient client.Client, recorder events.Recorder, breaker *spending.CircuitBreaker) *Tracker {
	return &Tracker{clk, kubeClient, recorder, breaker}
}

// versions returns a text for each NodePool that changes when it or its NodeClass is edited.
func (t *Tracker) versions(ctx context.Context) (map[string]string, error) {
	pools, poolsErr := kube.ListNodePools(ctx, t.client)
	classes, classesErr := kube.ListNodeClasses(ctx, t.client)
	ofClass := map[string]string{}
	for _, class := range classes {
		ofClass[class.Name] = versionOf(class)
	}
	versions := map[string]string{}
	for _, pool := range pools {
		versions[pool.Name] = versionOf(pool) + " " + ofClass[pool.Spec.Template.Spec.NodeClassRef.Name]
	}
	return versions, errors.Join(poolsErr, classesErr)
}

func versionOf(object client.Object) string {
	return fmt.Sprintf("%.8s/%d", object.GetUID(), object.GetGeneration())
}

// ForgetEdited ends the counts and pauses of each NodePool that has been edited, or whose NodeClass has.
func (t *Tracker) ForgetEdited(ctx context.Context) error {
	if t.breaker.IsEmpty() {
		return nil
	}
	versions, err := t.versions(ctx)
	if err == nil {
		t.breaker.Forget(versions)
	}
	return err
}

// Record writes on each of a batch's NodeClaims which pods it is bought for.
func (t *Tracker) Record(ctx context.Context, claims []*corescheduling.NodeClaim) error {
	if len(claims) == 0 {
		return nil
	}
	versions, err := t.versions(ctx)
	if err != nil {
		return err
	}
	batch := t.clock.Now().UTC()
	for _, claim := range claims {
		purchase := waste.Purchase{Batch: batch, Pool: claim.NodePoolName, Version: versions[claim.NodePoolName], Workloads: workloadsOf(claim.Pods)}
		if len(purchase.Workloads) == 0 {
			continue
		}
		text, err := json.Marshal(purchase)
		if err != nil {
			return err
		}
		core.Annotate(claim, v1alpha2.AnnotationPurchase, string(text))
	}
	return nil
}

// PauseOf says why the pod gets no server in any NodePool. It is the zero value if it may.
func (t *Tracker) PauseOf(pod *corev1.Pod) offer.Obstacle {
	if t.breaker.IsEmpty() {
		return offer.Obstacle{}
	}
	return t.breaker.Pause(waste.OfWorkload(WorkloadOf(pod)))
}

// WasWasted reports whether the NodeClaim's batch is on record as wasted.
func (t *Tracker) WasWasted(claim *karpv1.NodeClaim) bool {
	purchase, found := Of(claim)
	return found && t.breaker.HasCounted(purchase)
}

// count reports false if the batch was already counted, or if the NodePool or its NodeClass has been edited since the purchase.
func (t *Tracker) count(ctx context.Context, claim *karpv1.NodeClaim, purchase waste.Purchase, cause string) (counted bool, _ error) {
	versions, err := t.versions(ctx)
	if err != nil || versions[purchase.Pool] != purchase.Version {
		return false, err
	}
	t.breaker.Forget(versions)
	if !t.breaker.Wasted(purchase, cause) {
		return false, nil
	}
	log.FromContext(ctx).Info("counted a wasted purchase", "NodeClaim", claim.Name, "cause", cause)
	t.recorder.Publish(kube.Warning(claim, "PurchaseWasted", fmt.Sprintf("The server was of no use: %s; after %d in a row, launches are paused", cause, waste.BatchesToPause)))
	return true, nil
}

// isBoughtFor reports whether the pod is one that the NodeClaim was bought for, or has taken the place of one.
func isBoughtFor(claim *karpv1.NodeClaim, purchase waste.Purchase, pod *corev1.Pod) bool {
	mayReplace := metav1.GetControllerOfNoCopy(pod) != nil
	return (mayReplace || !pod.CreationTimestamp.After(claim.CreationTimestamp.Time)) && slices.Contains(purchase.Workloads, WorkloadOf(pod))
}
