package smoketest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// stopPollInterval is the precision of the stop's time.
const stopPollInterval = 2 * time.Second

func (t *Test) remove(ctx context.Context) error {
	t.Progress("Removing the pods, volume, NodePool and UpCloudNodeClass %s, and the server. This continues after Ctrl-C.", t.Name())
	var stop stopTimer
	removed := t.await(ctx, step{phase: "remove", assumption: "the temporary objects can be removed", done: func() bool {
		volumeWasGone := t.isVolumeGone(ctx)
		objectsGone := t.deleteObjects(ctx)
		stop.observe(ctx, t.UpCloud, &t.claim)
		return volumeWasGone && objectsGone
	}})
	if !removed {
		return ctx.Err()
	}
	if took := stop.lastSeen.Sub(stop.began); !stop.began.IsZero() {
		t.addPhase("stop and delete the server", took)
	}
	t.inspectLeftovers(ctx)
	return nil
}

// deleteObjects repeats every deletion, because any call may fail, and a NodeClaim may be created while its NodePool is being deleted.
func (t *Test) deleteObjects(ctx context.Context) (gone bool) {
	claims, err := t.claims(ctx)
	objects := slices.Clone(t.created)
	for _, claim := range claims {
		t.claim = *claim
		objects = append(objects, claim)
	}
	gone = err == nil
	for _, object := range objects {
		gone = apierrors.IsNotFound(t.Cluster.Delete(ctx, object)) && gone
	}
	return gone
}

// stopTimer measures from the controller's stop request until UpCloud no longer has the server.
type stopTimer struct {
	began, lastSeen time.Time
	isGone          bool
}

func (s *stopTimer) observe(ctx context.Context, servers ports.Servers, claim *karpv1.NodeClaim) {
	member, err := nodeclaim.Member(claim)
	if err != nil || s.isGone || !nodeclaim.Condition(claim, karpv1.ConditionTypeInstanceTerminating).IsTrue() {
		return
	}
	s.began = cmp.Or(s.began, time.Now())
	if time.Since(s.lastSeen) < stopPollInterval {
		return
	}
	_, err = servers.GetServer(ctx, member.Server)
	s.lastSeen = time.Now()
	s.isGone = errors.Is(err, fault.NotFound)
}
