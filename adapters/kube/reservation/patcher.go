package reservation

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// patchesAtOnce bounds the requests in flight. The client's own rate limit applies too.
const patchesAtOnce = 20

// Patcher gives pods their tolerations. It is safe for concurrent use.
type Patcher struct {
	client   client.Writer
	recorder events.Recorder
	// warned is set from the first refusal until a check passes.
	warned atomic.Bool
}

func NewPatcher(writer client.Writer, recorder events.Recorder) *Patcher {
	return &Patcher{client: writer, recorder: recorder}
}

// CanPatch tries one pod of each namespace in a dry run, which RBAC and admission policies treat as the real patch.
// The first refusal is reported on the NodePool.
func (p *Patcher) CanPatch(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) bool {
	checked := sets.New[string]()
	for _, pod := range pods {
		if checked.Has(pod.Namespace) {
			continue
		}
		// A pod that was just recreated under the same name serves as well, so its UID is not tested.
		dryRun := func() error { return p.send(ctx, pod, []patchOperation{addToleration(pod, NewID())}, client.DryRunAll) }
		err := retry.OnError(dryRunBackOff, isTransient, dryRun)
		if client.IgnoreNotFound(err) != nil {
			p.warn(ctx, pool, err)
			return false
		}
		if err == nil {
			checked.Insert(pod.Namespace)
		}
	}
	p.warned.Store(false)
	return true
}

// dryRunBackOff keeps one failed call from giving a whole batch the stock packing.
var dryRunBackOff = wait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 3}

func isTransient(err error) bool {
	return !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err)
}

func (p *Patcher) warn(ctx context.Context, pool *karpv1.NodePool, err error) {
	if p.warned.Swap(true) {
		return
	}
	message := fmt.Sprintf("Pods of different sizes get Karpenter's stock packing, which costs more, because a pod could not be given a toleration: %v. "+
		"The controller needs the right to patch pods (the chart value podPlacement.enabled), and no admission policy may refuse it", err)
	log.FromContext(ctx).Info("cannot reserve nodes for their pods", "reason", err.Error())
	p.recorder.Publish(kube.Warning(pool, "CannotReserveNodes", message))
}

// Assignment is a pending pod, and the reservation of the node that it was planned for.
type Assignment struct {
	Pod *corev1.Pod
	ID  string
}

// AddTolerations patches each pod that does not tolerate its reservation yet. The next round of provisioning retries a failure.
func (p *Patcher) AddTolerations(ctx context.Context, assignments []Assignment) error {
	errs := make([]error, len(assignments))
	workqueue.ParallelizeUntil(ctx, patchesAtOnce, len(assignments), func(i int) {
		if a := assignments[i]; !Tolerates(a.Pod, a.ID) {
			testUID := patchOperation{Op: "test", Path: "/metadata/uid", Value: a.Pod.UID}
			errs[i] = client.IgnoreNotFound(p.send(ctx, a.Pod, []patchOperation{testUID, addToleration(a.Pod, a.ID)}))
		}
	})
	if failed := lo.Compact(errs); len(failed) > 0 {
		return fmt.Errorf("adding a toleration to %d pods, the first: %w", len(failed), failed[0])
	}
	return nil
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
	return p.client.Patch(ctx, target, client.RawPatch(types.JSONPatchType, body), options...)
}
