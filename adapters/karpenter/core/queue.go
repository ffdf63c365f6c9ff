package core

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// queueController is core's queue of commands. That follows a command by its first NodeClaim, and would leave the other nodes
// tainted for good if that one went while successors start. So it is still given a NodeClaim that is gone.
type queueController struct{ core *coredisruption.Queue }

func (q queueController) Register(ctx context.Context, m manager.Manager) error {
	return q.core.Register(ctx, queueManager{Manager: m, client: queueClient{Client: m.GetClient(), queue: q.core}})
}

type queueManager struct {
	manager.Manager

	client client.Client
}

func (m queueManager) GetClient() client.Client { return m.client }

type queueClient struct {
	client.Client

	queue *coredisruption.Queue
}

func (c queueClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, options...)
	claim, isClaim := object.(*karpv1.NodeClaim)
	if !isClaim || !apierrors.IsNotFound(err) {
		return err
	}
	for _, command := range c.queue.GetCommands() {
		if first := command.Candidates[0].NodeClaim; first.Name == key.Name {
			first.DeepCopyInto(claim)
			return nil
		}
	}
	return err
}
