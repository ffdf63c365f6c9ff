package persistence

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
)

// WithState adds the controller that restores and saves the state. Each controller that is added to the returned manager starts only after the restore.
func WithState(m manager.Manager, persister *state.Persister) (manager.Manager, error) {
	restorer := NewController(persister)
	return waitingManager{Manager: m, restored: restorer.Restored()}, m.Add(restorer)
}

type waitingManager struct {
	manager.Manager
	restored <-chan struct{}
}

// leaderRunnable is what controller-runtime's controllers implement.
type leaderRunnable interface {
	manager.Runnable
	manager.LeaderElectionRunnable
	Warmup(context.Context) error
}

func (m waitingManager) Add(runnable manager.Runnable) error {
	if controller, ok := runnable.(leaderRunnable); ok && controller.NeedLeaderElection() {
		return m.Manager.Add(waitingController{leaderRunnable: controller, restored: m.restored})
	}
	return m.Manager.Add(runnable)
}

type waitingController struct {
	leaderRunnable
	restored <-chan struct{}
}

func (c waitingController) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-c.restored:
	}
	// With a context that has ended, this stops what Warmup has started.
	return c.leaderRunnable.Start(ctx)
}
