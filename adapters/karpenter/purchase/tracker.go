package purchase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// Tracker connects the circuit breaker for wasted purchases to NodeClaims and pods.
type Tracker struct {
	clock clock.PassiveClock
	// client reads from the manager's cache.
	client   client.Client
	recorder events.Recorder
	stack    *core.Stack
	breaker  *spending.CircuitBreaker
	youngAge time.Duration
	// hasRoomSince holds the pending pods of other schedulers that had room in the last round. Only provisioning uses it.
	hasRoomSince map[types.UID]time.Time
}

func NewTracker(
	clk clock.PassiveClock, kubeClient client.Client, recorder events.Recorder, stack *core.Stack, breaker *spending.CircuitBreaker,
	hold billing.Hold,
) *Tracker {
	return &Tracker{clock: clk, client: kubeClient, recorder: recorder, stack: stack, breaker: breaker, youngAge: waste.YoungAge(hold.Period())}
}

// YoungFor is how much longer the loss of the NodeClaim's server would be a waste.
func (t *Tracker) YoungFor(claim *karpv1.NodeClaim) time.Duration {
	return max(0, t.youngAge-t.clock.Since(claim.CreationTimestamp.Time))
}

// versions returns a text for each NodePool that changes when it or its NodeClass is edited.
func (t *Tracker) versions(ctx context.Context) (map[string]string, error) {
	pools, poolsErr := kube.ListNodePools(ctx, t.client)
	classes, classesErr := kube.ListNodeClasses(ctx, t.client)
	classesByName := kube.ByName(classes)
	versions := map[string]string{}
	for _, pool := range pools {
		versions[pool.Name] = versionOf(pool, classesByName[pool.Spec.Template.Spec.NodeClassRef.Name])
	}
	return versions, errors.Join(poolsErr, classesErr)
}

// ForgetGone ends the pauses of the workloads that no longer have a pod.
func (t *Tracker) ForgetGone(ctx context.Context) error {
	if t.breaker.IsEmpty() {
		return nil
	}
	pods, err := kube.ListPods(ctx, t.client)
	if err != nil {
		return err
	}
	present := sets.New[waste.Subject]()
	for _, pod := range slices.Concat(pods, t.stack.VirtualPods(ctx)) {
		if podutils.IsTerminal(pod) || podspec.IsPerNode(pod) {
			continue
		}
		for _, key := range keysOf(pod) {
			present.Insert(waste.OfWorkload(key))
		}
		if podspec.HasOtherScheduler(pod) {
			present.Insert(heldBackSubject(pod))
		}
	}
	t.breaker.ForgetGone(present.Has)
	return nil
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
		core.Annotate(claim, v1alpha2.AnnotationPurchase, encode(purchase))
	}
	return nil
}

// PauseOf says why the pod gets no server in any NodePool. It is the zero value if it may.
func (t *Tracker) PauseOf(pod *corev1.Pod) offer.Obstacle {
	if t.breaker.IsEmpty() {
		return offer.Obstacle{}
	}
	pause := t.heldBack(pod)
	for _, key := range keysOf(pod) {
		pause = cmp.Or(pause, t.breaker.Pause(waste.OfWorkload(key)))
	}
	return pause
}

// WasWasted reports whether the NodeClaim's batch is on record as wasted.
func (t *Tracker) WasWasted(claim *karpv1.NodeClaim) bool {
	purchase, found := Of(claim)
	return found && t.breaker.HasCounted(purchase)
}

// count reports false if no count has changed, or if the NodePool or its NodeClass has been edited since the purchase.
func (t *Tracker) count(ctx context.Context, claim *karpv1.NodeClaim, wasted waste.Waste) (counted bool, _ error) {
	versions, err := t.versions(ctx)
	if err != nil || versions[wasted.Pool] != wasted.Version {
		return false, err
	}
	t.breaker.Forget(versions)
	if !t.breaker.Wasted(wasted) {
		return false, nil
	}
	log.FromContext(ctx).Info("counted a wasted purchase", "NodeClaim", claim.Name, "cause", wasted.Cause)
	t.recorder.Publish(kube.Warning(claim, "PurchaseWasted", fmt.Sprintf("The server was of no use: %s; after %d in a row, launches are paused", wasted.Cause, waste.BatchesToPause)))
	return true, nil
}

// isBoughtFor reports whether the pod is one that the NodeClaim was bought for, or has taken the place of one.
func isBoughtFor(claim *karpv1.NodeClaim, purchase waste.Purchase, pod *corev1.Pod) bool {
	mayReplace := metav1.GetControllerOfNoCopy(pod) != nil || core.IsVirtualPod(pod)
	return (mayReplace || !isNewer(pod, claim)) && isOfAny(purchase.Workloads, pod)
}

// isNewer is false for a virtual pod, which core creates again and again.
func isNewer(pod *corev1.Pod, claim *karpv1.NodeClaim) bool {
	return pod.CreationTimestamp.After(claim.CreationTimestamp.Time) && !core.IsVirtualPod(pod)
}
