package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
)

// worker is what outlasts a reboot of a server that has joined.
type worker struct {
	kubelet *kubelet.Kubelet
	broken  atomic.Bool
}

func (s *Sandbox) worker(uuid string) (*worker, bool) {
	stored, _ := s.workers.Load(uuid)
	w, found := stored.(*worker)
	return w, found
}

// KillKubelet silences a server's kubelet until the next boot, or beyond it too.
func (s *Sandbox) KillKubelet(uuid string, beyondReboot bool) error {
	w, found := s.worker(uuid)
	if !found {
		return fmt.Errorf("server %s has not joined", uuid)
	}
	w.broken.Store(beyondReboot)
	w.kubelet.Freeze()
	return nil
}

// StickVolumes keeps the CSI driver from detaching any volume from a server that exists.
func (s *Sandbox) StickVolumes() { s.addons.DetachStuck.Store(true) }

// ClearFaults ends every fault but dead kubelets.
func (s *Sandbox) ClearFaults() {
	s.Cloud.ClearFaults()
	s.release(UserData)
	s.addons.DetachStuck.Store(false)
}

// ReviveKubelets brings back the kubelets that a reboot would.
func (s *Sandbox) ReviveKubelets(ctx context.Context) (err error) {
	for _, server := range s.Cloud.Servers() {
		if w, found := s.worker(server.UUID); found && !w.broken.Load() {
			err = errors.Join(err, client.IgnoreNotFound(w.kubelet.Thaw(ctx)))
		}
	}
	return err
}
