package kubelet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// ProvidedIPAnnotation is how --node-ip reaches the cloud controller.
	ProvidedIPAnnotation = "alpha.kubernetes.io/provided-node-ip"
	// UninitializedTaint stays until the cloud controller has found the node's server.
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

	leaseInterval = 10 * time.Second
)

// ConflictBackoff retries a write conflict long enough for a busy control plane.
var ConflictBackoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.2, Jitter: 0.5, Steps: 40}

// Kubelet is a registered node.
type Kubelet struct {
	Name string

	api  kubernetes.Interface
	node *corev1.Node
	// graceful says whether graceful node shutdown is configured.
	graceful bool
	frozen   atomic.Bool
}

// Register gets a certificate and creates the Node, which is not yet Ready.
func Register(ctx context.Context, settings *Settings, machine Machine) (*Kubelet, error) {
	node, err := settings.node(machine)
	if err != nil {
		return nil, err
	}
	config, err := RequestCertificate(ctx, settings.bootstrap, node.Name)
	if err != nil {
		return nil, fmt.Errorf("requesting a certificate: %w", err)
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	node, err = api.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{FieldValidation: "Strict"})
	if err != nil {
		return nil, fmt.Errorf("registering: %w", err)
	}
	return &Kubelet{Name: node.Name, api: api, node: node, graceful: settings.Config.ShutdownGracePeriod.Duration > 0}, nil
}

// Attach gets a certificate for a Node that something else has created, and acts as its kubelet.
func Attach(ctx context.Context, bootstrap *rest.Config, node *corev1.Node) (*Kubelet, error) {
	config, err := RequestCertificate(ctx, bootstrap, node.Name)
	if err != nil {
		return nil, fmt.Errorf("requesting a certificate: %w", err)
	}
	api, err := kubernetes.NewForConfig(config)
	return &Kubelet{Name: node.Name, api: api, node: node}, err
}

func (s *Settings) node(m Machine) (*corev1.Node, error) {
	capacity, allocatable, err := s.resources(m)
	name := cmp.Or(s.Flags["hostname-override"], m.Hostname)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{ProviderID: cmp.Or(s.Flags["provider-id"], s.Config.ProviderID), Taints: s.Config.RegisterWithTaints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: m.Version, OperatingSystem: "linux", Architecture: "amd64", OSImage: "Simulated", BootID: rand.Text()},
			Conditions: []corev1.NodeCondition{readyCondition(corev1.ConditionFalse, "KubeletNotReady")},
		},
	}
	maps.Copy(node.Labels, s.Labels)
	if s.Flags["cloud-provider"] == "external" {
		node.Annotations[ProvidedIPAnnotation] = s.Flags["node-ip"]
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	return node, err
}

func readyCondition(status corev1.ConditionStatus, reason string) corev1.NodeCondition {
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: status, Reason: reason, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
}

// setReadiness replaces the Ready condition, and keeps the conditions that other components report.
func setReadiness(node *corev1.NodeStatus, ready corev1.NodeCondition) {
	node.Conditions = append(slices.DeleteFunc(node.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }), ready)
}

// SetReady reports that the network plugin is in place.
func (k *Kubelet) SetReady(ctx context.Context) error {
	return k.updateStatus(ctx, func(status *corev1.NodeStatus) {
		setReadiness(status, readyCondition(corev1.ConditionTrue, "KubeletReady"))
	})
}

// ReportDevices adds the devices that a device plugin has found to the Node's status.
func (k *Kubelet) ReportDevices(ctx context.Context, name corev1.ResourceName, count int) error {
	return k.updateStatus(ctx, func(status *corev1.NodeStatus) {
		status.Capacity[name] = *resource.NewQuantity(int64(count), resource.DecimalSI)
		status.Allocatable[name] = status.Capacity[name]
	})
}

func (k *Kubelet) updateStatus(ctx context.Context, change func(*corev1.NodeStatus)) error {
	return retry.RetryOnConflict(ConflictBackoff, func() error {
		node, err := k.api.CoreV1().Nodes().Get(ctx, k.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		stored := node.DeepCopy()
		change(&node.Status)
		// Send a patch, as the real kubelet does. An update from a stale copy is forbidden, because it would change the taints.
		patch, err := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}).Data(node)
		if err == nil {
			_, err = k.api.CoreV1().Nodes().Patch(ctx, k.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		}
		return err
	})
}

// Heartbeat renews the node's lease until ctx ends. Like a real kubelet, it reads the lease only at first and after a failure.
func (k *Kubelet) Heartbeat(ctx context.Context) {
	var last *coordinationv1.Lease
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if k.frozen.Load() {
			return
		}
		var err error
		last, err = k.renew(ctx, last)
		if err != nil {
			last = nil
		}
	}, leaseInterval)
}

func (k *Kubelet) renew(ctx context.Context, lease *coordinationv1.Lease) (_ *coordinationv1.Lease, err error) {
	leases := k.api.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	if lease == nil {
		lease, err = leases.Get(ctx, k.Name, metav1.GetOptions{})
	}
	spec := coordinationv1.LeaseSpec{HolderIdentity: &k.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	switch {
	case apierrors.IsNotFound(err):
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: k.Name, UID: k.node.UID}
		return leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: k.Name, OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec,
		}, metav1.CreateOptions{})
	case err != nil:
		return nil, err
	}
	lease.Spec = spec
	return leases.Update(ctx, lease, metav1.UpdateOptions{})
}
