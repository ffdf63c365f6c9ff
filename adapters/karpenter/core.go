package karpenter

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/karpenter/pkg/apis"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// Core is Karpenter's operator, with the context that carries its options and logger.
type Core struct {
	*operator.Operator

	Context context.Context //nolint:containedctx // Core passes its options no other way.
	// MayReadWorkloads is false if RBAC lacks the right to list Deployments or the kinds that go with them.
	MayReadWorkloads bool
}

// NewCore connects to Kubernetes. It reads core's flags from os.Args, and may be called once in a process.
func NewCore(version string) (core Core, err error) {
	// Core would log this error and exit. It panics on all other errors.
	if _, err := config.GetConfig(); err != nil {
		return Core{}, errors.New("KUBECONFIG names no usable cluster; set it to a kubeconfig file, or run the controller in a pod")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot start on this cluster; check KUBECONFIG and that the API server is reachable (%v)", cause)
		}
	}()
	operator.Version = version
	ctx, op := operator.NewOperator()
	core = Core{Operator: op, Context: ctx}
	if err := CheckCRDs(core.GetRESTMapper()); err != nil {
		return core, err
	}
	core.MayReadWorkloads, err = mayReadWorkloads(ctx, core.GetAPIReader())
	if err != nil {
		return core, err
	}
	return core, dropManagedFields(ctx, core.GetCache(), core.MayReadWorkloads)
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

// Overlay is nil unless the NodeOverlay gate is on.
func (c Core) Overlay() Overlay {
	if !options.FromContext(c.Context).FeatureGates.NodeOverlay {
		return nil
	}
	return c.InstanceTypeStore.Apply
}
