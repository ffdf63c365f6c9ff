package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// These functions copy nothing. A cache shares what they return, so it must not be changed.

// ListNodeClaims returns this provider's NodeClaims.
func ListNodeClaims(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*karpv1.NodeClaim, error) {
	var all karpv1.NodeClaimList
	err := list(ctx, reader, "NodeClaims", &all, options)
	return slices.DeleteFunc(lo.ToSlicePtr(all.Items), func(c *karpv1.NodeClaim) bool { return !IsOurs(c.Spec.NodeClassRef) }), err
}

// ListNodePools returns this provider's NodePools.
func ListNodePools(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*karpv1.NodePool, error) {
	var all karpv1.NodePoolList
	err := list(ctx, reader, "NodePools", &all, options)
	return slices.DeleteFunc(lo.ToSlicePtr(all.Items), func(p *karpv1.NodePool) bool { return !IsOurs(p.Spec.Template.Spec.NodeClassRef) }), err
}

// ListNodeClasses returns all UpCloudNodeClasses.
func ListNodeClasses(ctx context.Context, reader client.Reader) ([]*v1alpha2.UpCloudNodeClass, error) {
	var all v1alpha2.UpCloudNodeClassList
	err := list(ctx, reader, "UpCloudNodeClasses", &all, nil)
	return lo.ToSlicePtr(all.Items), err
}

// ListNodes includes those that Karpenter does not manage.
func ListNodes(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*corev1.Node, error) {
	var all corev1.NodeList
	err := list(ctx, reader, "Nodes", &all, options)
	return lo.ToSlicePtr(all.Items), err
}

// ListPods includes those that have ended.
func ListPods(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*corev1.Pod, error) {
	var all corev1.PodList
	err := list(ctx, reader, "pods", &all, options)
	return lo.ToSlicePtr(all.Items), err
}

// OnNode selects the pods of a node. With "", it selects those that have no node.
func OnNode(name string) client.ListOption { return client.MatchingFields{"spec.nodeName": name} }

// list finds nothing in a cluster that lacks the CRD.
func list(ctx context.Context, reader client.Reader, kind string, into client.ObjectList, options []client.ListOption) error {
	if err := reader.List(ctx, into, append(options, client.UnsafeDisableDeepCopy)...); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing %s: %w", kind, err)
	}
	return nil
}

// ByName indexes objects that have no namespace.
func ByName[T client.Object](objects []T) map[string]T { return lo.KeyBy(objects, T.GetName) }
