package testbed

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cordon sets or removes a node's cordon. A node that is gone is no error.
func (b *Testbed) Cordon(ctx context.Context, name string, wanted bool) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, wanted))
	return client.IgnoreNotFound(b.Client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch))
}

// Drain is one pass of `kubectl drain --ignore-daemonsets`. It leaves the pods with no owner, and those that a PodDisruptionBudget keeps.
func (b *Testbed) Drain(ctx context.Context, name string) error {
	if err := b.Cordon(ctx, name, true); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := b.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name}); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Kind == "DaemonSet" {
			continue
		}
		err := b.Client.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsTooManyRequests(err) {
			return err
		}
	}
	return nil
}
