package nodeclaim

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// Stop is the value of v1alpha2.AnnotationStopped.
type Stop struct {
	// DeleteAt applies unless something keeps the server for longer.
	DeleteAt time.Time `json:"deleteAt"`
	// DoNotDisruptPod names such a pod that the node had. Its pods are gone soon after the stop.
	DoNotDisruptPod string `json:"doNotDisruptPod,omitempty"`
	// KeepsItsPlace is set if the node's static NodePool must not launch another in its place.
	KeepsItsPlace bool `json:"keepsItsPlace,omitempty"`
	// StartedAt is set from when the server runs again, until its node is back.
	StartedAt time.Time `json:"startedAt,omitzero"`
}

// StopOf reports false unless the NodeClaim's server is known to be stopped. A damaged annotation counts as none.
func StopOf(claim *karpv1.NodeClaim) (stop Stop, isStopped bool) {
	text, found := claim.Annotations[v1alpha2.AnnotationStopped]
	if !found {
		return Stop{}, false
	}
	err := json.Unmarshal([]byte(text), &stop)
	return stop, err == nil
}

// StoreStop leaves the given NodeClaim as it is.
func StoreStop(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, stop Stop) error {
	stop.DeleteAt = stop.DeleteAt.UTC().Truncate(time.Second)
	stop.StartedAt = stop.StartedAt.UTC().Truncate(time.Second)
	return annotateJSON(ctx, writer, claim, v1alpha2.AnnotationStopped, stop)
}
