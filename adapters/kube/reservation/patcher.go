package reservation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

const (
	// patchesAtOnce bounds the requests in flight for one namespace. The client's own rate limit applies too.
	patchesAtOnce = 5
	// requestTimeout is the longest that a slow admission webhook delays a round of provisioning.
	requestTimeout = 3 * time.Second
	// refusalMaxAge is how long a refusal is remembered after the last dry run.
	refusalMaxAge = time.Hour
	// recheckInterval is how often a namespace that is in use gets a dry run.
	recheckInterval = 30 * time.Second
)

// Patcher gives pods their tolerations. It is safe for concurrent use.
type Patcher struct {
	client   client.Writer
	recorder events.Recorder
	// refusing and checked are keyed by namespace.
	refusing, checked *expiring.Expiring
	// patching lets one call of AddTolerations work on a namespace at a time.
	patching sync.Map
}

func NewPatcher(clk clock.Clock, writer client.Writer, recorder events.Recorder) *Patcher {
	return &Patcher{client: writer, recorder: recorder, refusing: expiring.NewExpiringWithClock(clk), checked: expiring.NewExpiringWithClock(clk)}
}

// Refusals returns the namespaces in which the pods cannot be patched. It tries one pod of each in a dry run, which RBAC
// and admission treat as the real patch. It does not wait for a namespace that has refused before. A new refusal is reported on the NodePool.
func (p *Patcher) Refusals(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) sets.Set[string] {
	samples := lo.UniqBy(pods, (*corev1.Pod).GetNamespace)
	var checks sync.WaitGroup
	for _, pod := range samples {
		if _, isRecent := p.checked.Get(pod.Namespace); isRecent {
			continue
		}
		p.checked.Set(pod.Namespace, true, recheckInterval)
		sample := pod.DeepCopy()
		check := func() { p.check(context.WithoutCancel(ctx), pool, sample) }
		if p.refuses(pod.Namespace) {
			go check()
		} else {
			checks.Go(check)
		}
	}
	checks.Wait()
	refusals := sets.New[string]()
	for _, pod := range samples {
		if p.refuses(pod.Namespace) {
			refusals.Insert(pod.Namespace)
		}
	}
	return refusals
}

func (p *Patcher) refuses(namespace string) bool {
	_, found := p.refusing.Get(namespace)
	return found
}

func (p *Patcher) check(ctx context.Context, pool *karpv1.NodePool, pod *corev1.Pod) {
	// A pod that was just recreated under the same name serves as well, so its UID is not tested.
	dryRun := func() error { return p.send(ctx, pod, []patchOperation{addToleration(pod, NewID())}, client.DryRunAll) }
	switch err := retry.OnError(dryRunBackOff, isTransient, dryRun); {
	case err == nil:
		p.refusing.Delete(pod.Namespace)
	case apierrors.IsNotFound(err):
		p.checked.Delete(pod.Namespace)
	default:
		if !p.refuses(pod.Namespace) {
			p.warn(ctx, pool, pod.Namespace, err)
		}
		p.refusing.Set(pod.Namespace, true, refusalMaxAge)
	}
}

// dryRunBackOff keeps one failed call from costing a namespace's pods their placement.
var dryRunBackOff = wait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 3}

var errTooSlow = fmt.Errorf("the API server did not answer within %s, which a slow admission webhook can cause", requestTimeout)

func isTransient(err error) bool {
	isRefusal := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	return !isRefusal && !apierrors.IsNotFound(err) && !errors.Is(err, errTooSlow)
}

func (p *Patcher) warn(ctx context.Context, pool *karpv1.NodePool, namespace string, err error) {
	message := fmt.Sprintf("In namespace %s, pods of different sizes get Karpenter's stock packing, which costs more, because a pod could not be given a toleration: %v. "+
		"The controller needs the right to patch pods (the chart value podPlacement.enabled), and no admission policy may refuse it", namespace, err)
	log.FromContext(ctx).Info("cannot reserve nodes for their pods", "namespace", namespace, "reason", err.Error())
	p.recorder.Publish(kube.Warning(pool, "CannotReserveNodes", message))
}

// Assignment is a pending pod, and the reservation of the node that it was planned for.
type Assignment struct {
	Pod *corev1.Pod
	ID  string
}

// AddTolerations patches each pod that does not tolerate its reservation yet, if it can. The next round of provisioning retries a failure.
// A namespace that takes long continues in the background, and is left out until it is done.
func (p *Patcher) AddTolerations(ctx context.Context, assignments []Assignment) {
	needed := lo.Filter(assignments, func(a Assignment, _ int) bool { return !Tolerates(a.Pod, a.ID) && IsPatchable(a.Pod) })
	waiting, stopWaiting := context.WithTimeout(ctx, requestTimeout)
	defer stopWaiting()
	var namespaces sync.WaitGroup
	for namespace, own := range lo.GroupBy(needed, func(a Assignment) string { return a.Pod.Namespace }) {
		if _, isBusy := p.patching.LoadOrStore(namespace, true); !isBusy {
			namespaces.Go(func() {
				defer p.patching.Delete(namespace)
				p.addInNamespace(ctx, namespace, own)
			})
		}
	}
	go func() {
		namespaces.Wait()
		stopWaiting()
	}()
	<-waiting.Done()
}

func (p *Patcher) addInNamespace(ctx context.Context, namespace string, assignments []Assignment) {
	errs := make([]error, len(assignments))
	workqueue.ParallelizeUntil(ctx, patchesAtOnce, len(assignments), func(i int) {
		if p.refuses(namespace) {
			return
		}
		a := assignments[i]
		testUID := patchOperation{Op: "test", Path: "/metadata/uid", Value: a.Pod.UID}
		errs[i] = client.IgnoreNotFound(p.send(ctx, a.Pod, []patchOperation{testUID, addToleration(a.Pod, a.ID)}))
		if errors.Is(errs[i], errTooSlow) {
			p.refusing.Set(namespace, true, recheckInterval)
		}
	})
	if failed := lo.Compact(errs); len(failed) > 0 {
		log.FromContext(ctx).Error(failed[0], "failed giving pods the tolerations of their nodes, will retry", "namespace", namespace, "pods", len(failed))
	}
}

// Renew gives a Node's reservation another ID, if it still has this one. No pod tolerates it then.
func (p *Patcher) Renew(ctx context.Context, reader client.Reader, name, id string) error {
	var node corev1.Node
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || node.Labels[v1alpha2.ReservationKey] != id {
		return client.IgnoreNotFound(err)
	}
	stored := node.DeepCopy()
	renewed := NewID()
	node.Labels[v1alpha2.ReservationKey] = renewed
	for i, taint := range node.Spec.Taints {
		if taint.Key == v1alpha2.ReservationKey {
			node.Spec.Taints[i].Value = renewed
		}
	}
	return client.IgnoreNotFound(p.client.Patch(ctx, &node, kube.LockedPatch(stored)))
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// addToleration appends. The pod may be core's copy, with tolerations that the stored pod does not have, so the list is never replaced.
func addToleration(pod *corev1.Pod, id string) patchOperation {
	if len(pod.Spec.Tolerations) == 0 {
		return patchOperation{Op: "add", Path: "/spec/tolerations", Value: []corev1.Toleration{Toleration(id)}}
	}
	return patchOperation{Op: "add", Path: "/spec/tolerations/-", Value: Toleration(id)}
}

func (p *Patcher) send(ctx context.Context, pod *corev1.Pod, operations []patchOperation, options ...client.PatchOption) error {
	body, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTooSlow)
	defer cancel()
	if err := p.client.Patch(ctx, target, client.RawPatch(types.JSONPatchType, body), options...); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
