package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	managerconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// Operator is core's, with the context that carries its options and logger.
type Operator struct {
	*operator.Operator

	Context          context.Context //nolint:containedctx // Core passes its options no other way.
	MayReadWorkloads snapshot.MayReadWorkloads
}

// NewOperator connects to Kubernetes. It reads core's flags from os.Args, and may be called once in a process.
func NewOperator(version string) (op Operator, err error) {
	// Core would log this error and exit. It panics on all other errors.
	if _, err := controllerruntime.GetConfig(); err != nil {
		return Operator{}, errors.New("KUBECONFIG names no usable cluster; set it to a kubeconfig file, or run the controller in a pod")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot start on this cluster; check KUBECONFIG and that the API server is reachable (%v)", cause)
		}
	}()
	operator.Version = version
	ctx, connected := operator.NewOperator()
	connected.Manager = tunedManager{connected.Manager}
	op = Operator{Operator: connected, Context: ctx}
	if err := CheckCRDs(op.GetRESTMapper()); err != nil {
		return op, err
	}
	op.MayReadWorkloads, err = mayReadWorkloads(ctx, op.GetAPIReader())
	if err != nil {
		return op, err
	}
	return op, dropManagedFields(ctx, op.GetCache(), op.MayReadWorkloads)
}

// CheckCRDs names each CRD that the controller needs and the cluster lacks.
func CheckCRDs(mapper meta.RESTMapper) error {
	var problems []error
	for _, kind := range []schema.GroupVersionKind{
		{Group: apis.Group, Version: "v1", Kind: "NodePool"},
		{Group: apis.Group, Version: "v1", Kind: "NodeClaim"},
		{Group: v1alpha2.Group, Version: "v1alpha2", Kind: v1alpha2.Kind},
	} {
		if _, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			problems = append(problems, advice.Problem{
				Cause: fmt.Sprintf("the cluster has no %s in %s", kind.Kind, kind.GroupVersion()), Fix: "install its CRD, which is in the chart karpenter-upcloud-crd",
			})
		} else if err != nil {
			return fmt.Errorf("looking for the CRDs: %w", err)
		}
	}
	return errors.Join(problems...)
}

// NewStack gives the provider core's metrics and NodeOverlays. It also returns the provider without the overlays.
func (o Operator) NewStack(provider cloudprovider.CloudProvider) (*Stack, cloudprovider.CloudProvider, error) {
	measured := cloudmetrics.Decorate(provider)
	overlaid := overlay.Decorate(measured, o.GetClient(), o.InstanceTypeStore)
	stack, err := NewStack(o.Context, o.Clock, o.GetClient(), o.GetAPIReader(), o.EventRecorder, overlaid, o.MayReadWorkloads)
	return stack, measured, err
}

// Overlay applies a NodePool's NodeOverlays to an instance type, if that feature gate is on.
func (o Operator) Overlay(pool string, it *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
	if !options.FromContext(o.Context).FeatureGates.NodeOverlay {
		return it, nil
	}
	return o.InstanceTypeStore.Apply(pool, it)
}

// tunedManager changes what controllers take from core's manager.
type tunedManager struct{ manager.Manager }

func (m tunedManager) GetLogger() logr.Logger { return lazyLogger(m.Manager.GetLogger()) }

// GetControllerOptions gives controllers client-go's work queue. controller-runtime's own
// can pass an item to a worker that has just exited, and then blocks shutdown forever.
func (m tunedManager) GetControllerOptions() managerconfig.Controller {
	settings := m.Manager.GetControllerOptions()
	settings.UsePriorityQueue = new(false)
	return settings
}

// dropManagedFields keeps managedFields out of the largest caches. It must run before they start.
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
		if err := shared.SetTransform(stripManagedFields); err != nil {
			return fmt.Errorf("setting the transform of %T: %w", kind, err)
		}
	}
	return nil
}

// stripManagedFields leaves those of a pod with no owner. They show whether a user has applied it.
func stripManagedFields(object any) (any, error) {
	if pod, isPod := object.(*corev1.Pod); isPod && metav1.GetControllerOfNoCopy(pod) == nil {
		return pod, nil
	}
	return cache.TransformStripManagedFields()(object)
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
