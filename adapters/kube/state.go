package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

// The ConfigMap has a fixed place, so that the commands find it wherever the controller runs.
const (
	StateNamespace = metav1.NamespaceSystem
	StateName      = "karpenter-upcloud-state"
)

// State implements ports.State.
type State struct {
	configMaps corev1client.ConfigMapInterface
}

// NewState returns a State.
func NewState(api kubernetes.Interface) State { return State{api.CoreV1().ConfigMaps(StateNamespace)} }

// Load implements ports.State.
func (s State) Load(ctx context.Context) (map[string]string, error) {
	stored, err := s.configMaps.Get(ctx, StateName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return map[string]string{}, nil
	} else if err != nil {
		return nil, describe("read", err)
	}
	return stored.Data, nil
}

// Save implements ports.State. It uses server-side apply, for which RBAC can limit the right to create to one name.
func (s State) Save(ctx context.Context, parts map[string]string) error {
	wanted := corev1apply.ConfigMap(StateName, StateNamespace).WithData(parts)
	if _, err := s.configMaps.Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "karpenter-upcloud", Force: true}); err != nil {
		return describe("write", err)
	}
	return nil
}

func describe(verb string, err error) error {
	operation := fmt.Sprintf("%s ConfigMap %s/%s", verb, StateNamespace, StateName)
	if apierrors.IsForbidden(err) {
		return &fault.Error{Kind: fault.Denied, Operation: operation, Detail: "Kubernetes refuses it; this user needs that right, which the chart's RBAC gives the controller"}
	}
	return fmt.Errorf("%s: %w", operation, err)
}
