// Package connection gives the commands uncached access to a Kubernetes cluster.
package connection

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// callTimeout keeps a command from hanging on a control plane that drops its packets.
const callTimeout = 20 * time.Second

// Cluster holds the clients for one Kubernetes cluster.
type Cluster struct {
	client.Client

	API   kubernetes.Interface
	Nodes kube.Nodes
	// ServerVersion asks the API server once, and caches the answer.
	ServerVersion func() (*version.Info, error)
}

func New(kubeClient client.Client, api kubernetes.Interface, config *rest.Config) *Cluster {
	return &Cluster{Client: kubeClient, API: api, Nodes: kube.NewNodes(kubeClient, kubeClient, config), ServerVersion: sync.OnceValues(api.Discovery().ServerVersion)}
}

// IsReachable reports whether the API server answers.
func (c *Cluster) IsReachable() bool {
	_, err := c.ServerVersion()
	return err == nil
}

// Open creates the clients. It makes no API call.
func Open(config *rest.Config) (*Cluster, error) {
	config.Timeout = callTimeout
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	c, clientErr := client.New(config, client.Options{})
	api, apiErr := kubernetes.NewForConfig(config)
	if err := cmp.Or(clientErr, apiErr); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	return New(c, api, config), nil
}

// Read fills the lists, and also returns their items.
func (c *Cluster) Read(ctx context.Context, lists ...client.ObjectList) (objects []client.Object, _ error) {
	for _, list := range lists {
		if err := c.List(ctx, list); err != nil {
			return nil, fmt.Errorf("reading the cluster: %w", err)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // The function cannot fail.
			object, _ := item.(client.Object)
			objects = append(objects, object)
			return nil
		})
	}
	return objects, nil
}

// Append adds objects of one kind to a list of any kinds.
func Append[T client.Object](objects []client.Object, more []T) []client.Object {
	for _, object := range more {
		objects = append(objects, object)
	}
	return objects
}

// Spending returns what the controller has stored. With an error, it returns no limit and no pause.
func (c *Cluster) Spending(ctx context.Context) (spending.Stored, error) {
	return spending.ReadStored(ctx, kube.NewState(c.API))
}

// RecentMoves returns none if the controller's state cannot be read. Spending reports that.
func (c *Cluster) RecentMoves(ctx context.Context) protection.Moves {
	past := state.NewHistory(time.Now())
	c.readState(ctx, state.HistoryKey, past)
	return past.Moves()
}

// Loads returns none if the controller's state cannot be read. Spending reports that.
func (c *Cluster) Loads(ctx context.Context) map[string]load.History {
	var loads state.Loads
	c.readState(ctx, state.LoadsKey, &loads)
	return loads.Get()
}

func (c *Cluster) readState(ctx context.Context, key state.Key, into state.Part) {
	parts, _ := kube.NewState(c.API).Load(ctx)
	_ = json.Unmarshal([]byte(parts[string(key)]), into)
}

// BuffersWithReplicas is empty if CapacityBuffers cannot be read, as in most clusters, which lack their CRD.
// Only the controller knows which nodes they keep.
func (c *Cluster) BuffersWithReplicas(ctx context.Context) []autoscalingv1beta1.CapacityBuffer {
	var buffers autoscalingv1beta1.CapacityBufferList
	_ = c.List(ctx, &buffers)
	return slices.DeleteFunc(buffers.Items, func(buffer autoscalingv1beta1.CapacityBuffer) bool {
		return ptr.Deref(buffer.Status.Replicas, 0) <= 0
	})
}

const (
	leaseName = "karpenter-leader-election"
	// leaseMaxAge is the Lease's own 15 seconds, and as much again for a clock that is wrong.
	leaseMaxAge = 30 * time.Second
)

// ErrNoLeaderElection means that the controller is set to run without a Lease, so nothing shows whether it runs.
var ErrNoLeaderElection = errors.New("DISABLE_LEADER_ELECTION is set, so no Lease shows whether the controller runs")

// HasLeader reports whether a controller holds its Lease. If namespace is empty, it looks in all.
func (c *Cluster) HasLeader(ctx context.Context, namespace string) (bool, error) {
	var leases coordinationv1.LeaseList
	if err := c.List(ctx, &leases, client.InNamespace(namespace)); err != nil {
		return false, fmt.Errorf("reading the controller's Lease: %w", err)
	}
	name := cmp.Or(os.Getenv("LEADER_ELECTION_NAME"), leaseName)
	isHeld := slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		renewed := lease.Spec.RenewTime
		return lease.Name == name && ptr.Deref(lease.Spec.HolderIdentity, "") != "" && renewed != nil && time.Since(renewed.Time) < leaseMaxAge
	})
	if disabled, _ := strconv.ParseBool(os.Getenv("DISABLE_LEADER_ELECTION")); disabled && !isHeld {
		return false, ErrNoLeaderElection
	}
	return isHeld, nil
}
