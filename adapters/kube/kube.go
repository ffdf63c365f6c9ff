// Package kube reads the state of the Kubernetes cluster, and holds what the
// provider's controllers have in common.
package kube

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// conflictDelay gives the cache time to receive the conflicting write.
const conflictDelay = 100 * time.Millisecond

// LiveReader reads from the API server. Every other client of the controller reads from the manager's cache.
type LiveReader client.Reader

// LockedPatch is a merge patch that fails if the object has changed since stored was read.
func LockedPatch(stored client.Object) client.Patch {
	return client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})
}

// RetryConflict ends a reconcile with the outcome of a write. A conflict is
// routine and is retried quietly; an object that is gone needs nothing more.
func RetryConflict(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: conflictDelay}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// IsOurs reports whether the reference is to an UpCloudNodeClass.
func IsOurs(ref *karpv1.NodeClassReference) bool {
	return ref != nil && ref.Group == v1alpha2.Group && ref.Kind == v1alpha2.Kind
}

// EnqueueClass reconciles the NodeClass that an object refers to, if that is an UpCloudNodeClass.
func EnqueueClass[T client.Object](classOf func(context.Context, T) *karpv1.NodeClassReference) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		if ref := classOf(ctx, object.(T)); IsOurs(ref) {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: ref.Name}}}
		}
		return nil
	})
}

// Where limits a watch to the objects that match. A NodeClaim, for one, changes about ten times while its node starts.
func Where[T client.Object](match func(T) bool) builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool { return match(object.(T)) }))
}

// OnlyUpdatesThat filters out the other update events.
func OnlyUpdatesThat[T client.Object](matter func(before, after T) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return matter(e.ObjectOld.(T), e.ObjectNew.(T)) }}
}

// OnlyDeletions filters out create and update events.
func OnlyDeletions() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	}
}

// PodCameOrWent filters out the updates after which a pod holds the same node, or still none.
func PodCameOrWent() predicate.Predicate {
	return OnlyUpdatesThat(func(before, after *corev1.Pod) bool {
		return before.Spec.NodeName != after.Spec.NodeName || podutils.IsActive(before) != podutils.IsActive(after)
	})
}

// EnqueueSingletonAfter lets the events of many objects share one run of a singleton.
func EnqueueSingletonAfter(delay time.Duration) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	return handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(reconcile.Request{}, delay) },
	}
}

// RegisterSingleton adds a controller that watches nothing, and asks for each of its next runs.
func RegisterSingleton(m manager.Manager, name string, controller singleton.Reconciler) error {
	return builder.ControllerManagedBy(m).Named(name).WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(controller))
}

// StoppedClock is for core's functions that take a whole clock, and only ask for the time.
func StoppedClock(now time.Time) clock.Clock { return stoppedClock{now: now} }

type stoppedClock struct {
	clock.RealClock

	now time.Time
}

func (c stoppedClock) Now() time.Time { return c.now }

// Timestamp reads an annotation that holds a time.
func Timestamp(object client.Object, annotation string) (at time.Time, found bool) {
	at, err := time.Parse(time.RFC3339, object.GetAnnotations()[annotation])
	return at, err == nil
}

// Stamp stores a timestamp in an annotation.
func Stamp(ctx context.Context, writer client.Writer, object client.Object, annotation string, at time.Time) error {
	return Annotate(ctx, writer, object, annotation, at.UTC().Format(time.RFC3339))
}

// Annotate stores a value of printable ASCII in an annotation. An empty value removes the annotation.
func Annotate(ctx context.Context, writer client.Writer, object client.Object, annotation, value string) error {
	encoded := "null"
	if value != "" {
		encoded = strconv.Quote(value)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, annotation, encoded)
	return client.IgnoreNotFound(writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}
