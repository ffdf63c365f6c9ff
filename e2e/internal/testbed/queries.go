package testbed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Scale sets a Deployment's replicas.
func (b *Testbed) Scale(ctx context.Context, name string, replicas int) error {
	return b.Client.Patch(ctx, Deployment(name, 0), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
}

// Pods returns the pods labelled app=name that match, and are not being deleted.
func (b *Testbed) Pods(ctx context.Context, name string, match func(corev1.Pod) bool) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := b.Client.List(ctx, &list, client.InNamespace(corev1.NamespaceDefault), client.MatchingLabels{"app": name})
	var pods []corev1.Pod
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil && match(pod) {
			pods = append(pods, pod)
		}
	}
	return pods, err
}

// Running matches a pod that runs.
func Running(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

// Ready matches a pod that runs on a node that is known to work.
func Ready(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Unschedulable matches a pod for which the scheduler has found no node.
func Unschedulable(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}

// Events returns the events with this reason.
func (b *Testbed) Events(ctx context.Context, reason string) ([]corev1.Event, error) {
	var list corev1.EventList
	err := b.Client.List(ctx, &list, client.MatchingFields{"reason": reason})
	return list.Items, err
}

// Leftovers lists everything that the provider has created and not yet removed.
func (b *Testbed) Leftovers(ctx context.Context) ([]string, error) {
	var left []string
	ofNodeGroups := sets.New[string]()
	for _, server := range b.Cloud.Servers() {
		if server.NodeGroup != nil {
			ofNodeGroups.Insert(server.Hostname, server.RootDisk.UUID)
		} else if server.RootDisk.UUID != "" {
			left = append(left, "server "+server.Hostname)
		}
	}
	for _, storage := range b.Cloud.Storages() {
		if !storage.IsData && !ofNodeGroups.Has(storage.UUID) {
			left = append(left, "disk "+storage.Title)
		}
	}
	for _, kind := range [][2]string{{"karpenter.sh/v1", "NodeClaim"}, {"v1", "Node"}, {"v1", "Secret"}} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: kind[0], Kind: kind[1] + "List"}}
		if err := b.Client.List(ctx, list); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			if kind[1] != "Secret" && !ofNodeGroups.Has(item.Name) || strings.HasPrefix(item.Name, "bootstrap-token-") {
				left = append(left, kind[1]+" "+item.Name)
			}
		}
	}
	return left, nil
}
