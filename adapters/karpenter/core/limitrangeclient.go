package core

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// limitRangeMaxAge lets the many simulations of one consolidation pass share one read.
const limitRangeMaxAge = 5 * time.Second

// limitRangeClient gives DaemonSets the requests that LimitRanges will give their pods. Core would count nothing
// for such a DaemonSet until it has a pod. The template of a single ReplicaSet or StatefulSet gets them too.
// LimitRanges are not read from the cache, so that a controller without the right to them still starts.
type limitRangeClient struct {
	client.Client

	live  client.Reader
	clock clock.PassiveClock

	last atomic.Pointer[limitRangeReading]
}

type limitRangeReading struct {
	at    time.Time
	items []corev1.LimitRange
	// forbidden is set once the missing right has been logged.
	forbidden bool
}

func (c *limitRangeClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, options...); err != nil {
		return err
	}
	switch workload := object.(type) {
	case *appsv1.ReplicaSet:
		podspec.ApplyLimitRanges(&workload.Spec.Template.Spec, key.Namespace, c.limitRanges(ctx))
	case *appsv1.StatefulSet:
		podspec.ApplyLimitRanges(&workload.Spec.Template.Spec, key.Namespace, c.limitRanges(ctx))
	}
	return nil
}

func (c *limitRangeClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	daemonSets, ok := list.(*appsv1.DaemonSetList)
	if !ok || len(daemonSets.Items) == 0 {
		return nil
	}
	limitRanges := c.limitRanges(ctx)
	for i := range daemonSets.Items {
		daemonSet := &daemonSets.Items[i]
		// The cache may share the containers.
		daemonSet.Spec.Template.Spec = *daemonSet.Spec.Template.Spec.DeepCopy()
		podspec.ApplyLimitRanges(&daemonSet.Spec.Template.Spec, daemonSet.Namespace, limitRanges)
	}
	return nil
}

// limitRanges returns the last ones that were read if the read fails, so that provisioning goes on.
func (c *limitRangeClient) limitRanges(ctx context.Context) []corev1.LimitRange {
	stored := c.last.Load()
	last := *cmp.Or(stored, &limitRangeReading{})
	if c.clock.Since(last.at) < limitRangeMaxAge {
		return last.items
	}
	var list corev1.LimitRangeList
	// With this version, the API server answers from its cache.
	err := c.live.List(ctx, &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	switch {
	case err == nil:
		last.items = list.Items
	case !apierrors.IsForbidden(err):
		log.FromContext(ctx).Error(err, "failed listing LimitRanges, will retry")
	case !last.forbidden:
		log.FromContext(ctx).Info("not counting the default requests of LimitRanges for DaemonSets; allow the controller to list limitranges")
	}
	// A read that has ended meanwhile stays, because this one may have failed.
	c.last.CompareAndSwap(stored, &limitRangeReading{at: c.clock.Now(), items: last.items, forbidden: apierrors.IsForbidden(err)})
	return last.items
}
