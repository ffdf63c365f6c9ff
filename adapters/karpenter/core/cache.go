package core

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// dropManagedFields keeps managedFields, which nothing reads, out of the largest caches. It must run before they start.
// Core's operator takes no cache options, so the transform is set on the informers.
func dropManagedFields(ctx context.Context, informers cache.Informers, withWorkloads snapshot.MayReadWorkloads) error {
	kinds := []client.Object{&corev1.Pod{}, &corev1.Node{}, &karpv1.NodeClaim{}}
	if withWorkloads {
		kinds = append(kinds, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &corev1.Service{})
	}
	for _, kind := range kinds {
		informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err != nil {
			return fmt.Errorf("getting the informer of %T: %w", kind, err)
		}
		shared, isShared := informer.(toolscache.SharedIndexInformer)
		if !isShared {
			return fmt.Errorf("the informer of %T is a %T, which takes no transform", kind, informer)
		}
		if err := shared.SetTransform(cache.TransformStripManagedFields()); err != nil {
			return fmt.Errorf("setting the transform of %T: %w", kind, err)
		}
	}
	return nil
}

// mayReadWorkloads asks once, because a cache would wait for ever for a kind that it may not list.
func mayReadWorkloads(ctx context.Context, live client.Reader) (snapshot.MayReadWorkloads, error) {
	for _, list := range []client.ObjectList{
		&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &appsv1.StatefulSetList{}, &corev1.ServiceList{}, &corev1.ResourceQuotaList{},
	} {
		switch err := live.List(ctx, list, client.Limit(1)); {
		case apierrors.IsForbidden(err):
			return false, nil
		case err != nil:
			return false, fmt.Errorf("checking the right to read workloads: %w", err)
		}
	}
	return true, nil
}
