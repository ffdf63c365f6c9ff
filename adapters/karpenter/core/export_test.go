package core

import "sigs.k8s.io/controller-runtime/pkg/client"

// The swapped controllers and the clients that the tests call directly.
type (
	NodeClaimInformer  = nodeClaimInformer
	StaticController   = staticController
	RunningNodesClient = runningNodesClient
)

func (s *Stack) SchedulablePodsClient() client.Client {
	return schedulablePodsClient{Client: s.Client, stack: s}
}

func (s *Stack) QueueClient() client.Client { return queueClient{Client: s.plain, queue: s.Queue} }
