package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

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

// retakeAfter is longer than a process runs once it has lost its lease.
const retakeAfter = 15 * time.Second

// State implements ports.State. It is not safe for concurrent use.
type State struct {
	configMaps corev1client.ConfigMapInterface
	// version is the one that was last read or written.
	version string
	// failingSince is zero while writes succeed.
	failingSince time.Time
}

func NewState(api kubernetes.Interface) *State {
	return &State{configMaps: api.CoreV1().ConfigMaps(StateNamespace)}
}

// Load implements ports.State.
func (s *State) Load(ctx context.Context) (map[string]string, error) {
	stored, err := s.configMaps.Get(ctx, StateName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.version = ""
		return map[string]string{}, nil
	} else if err != nil {
		return nil, describe("read", err)
	}
	s.version = stored.ResourceVersion
	return stored.Data, nil
}

// Save implements ports.State. It uses server-side apply, for which RBAC can limit the right to create to one name.
//
// It fails if someone else has written meanwhile, so that a former leader cannot overwrite the new one's state.
// A process that still runs after that is the leader, and the other write was an edit or a request that timed out.
func (s *State) Save(ctx context.Context, parts map[string]string) error {
	if !s.failingSince.IsZero() && time.Since(s.failingSince) > retakeAfter {
		if _, err := s.Load(ctx); err != nil {
			return err
		}
	}
	wanted := corev1apply.ConfigMap(StateName, StateNamespace).WithData(parts).WithResourceVersion(s.version)
	stored, err := s.configMaps.Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "karpenter-upcloud", Force: true})
	if err != nil {
		s.failingSince = cmp.Or(s.failingSince, time.Now())
		return describe("write", err)
	}
	s.version = stored.ResourceVersion
	s.failingSince = time.Time{}
	return nil
}

func describe(verb string, err error) error {
	operation := fmt.Sprintf("%s ConfigMap %s/%s", verb, StateNamespace, StateName)
	if apierrors.IsForbidden(err) {
		return &fault.Error{Kind: fault.Denied, Operation: operation, Detail: "Kubernetes refuses it; this user needs that right, which the chart's RBAC gives the controller"}
	}
	return fmt.Errorf("%s: %w", operation, err)
}
