package karpenter

import (
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Thrift says when nodes that are not needed leave.
type Thrift struct {
	// Period is 0 where no node is held, and TTL is 0 where the lifetime timer is off.
	Period billing.Period
	TTL    time.Duration
}

// scene is what our disruption methods share with core's.
type scene struct {
	provider    *CloudProvider
	client      client.Client
	cluster     *state.Cluster
	provisioner *provisioning.Provisioner
	clock       clock.Clock
	recorder    events.Recorder
}

// adapt returns core's disruption methods with our rules around them, and ours among them.
func (s scene) adapt(core []disruption.Method, thrift Thrift, guard *Guard) (methods []disruption.Method) {
	for _, method := range core {
		if method.Reason() == karpv1.DisruptionReasonEmpty && thrift.TTL > 0 {
			methods = append(methods, guard.Wrap(lifetime{s, thrift.TTL}))
		}
		switch consolidates := method.Reason() == karpv1.DisruptionReasonEmpty || method.Reason() == karpv1.DisruptionReasonUnderutilized; {
		case !consolidates:
			method = headroom{passThrough{method}, s}
		case thrift.Period > 0:
			method = &hold{passThrough: passThrough{method}, scene: s, period: thrift.Period}
		}
		methods = append(methods, guard.Wrap(method))
	}
	return methods
}

// passThrough is the base of a wrapper around a method.
type passThrough struct{ disruption.Method }

// SetNodePoolTotals is not part of Method: core looks for it by type.
func (m passThrough) SetNodePoolTotals(totals map[string]disruption.NodePoolTotals) {
	if setter, ok := m.Method.(disruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
}
