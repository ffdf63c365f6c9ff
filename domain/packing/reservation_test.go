package packing_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

func TestWhichPodsAReservedNodeAdmits(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	for name, c := range map[string]struct {
		packing.Reservation

		want packing.Admission
	}{
		"its pods are bound or deleted":       {packing.Reservation{Initialized: now}, packing.AdmitAll},
		"a pod waits for it to start":         {packing.Reservation{HasPodToBind: true}, packing.AdmitPlannedPods},
		"a pod is still to be evicted":        {packing.Reservation{Initialized: ago(4 * time.Minute), HasPodToEvict: true}, packing.AdmitPlannedPods},
		"a pod has not bound in five minutes": {packing.Reservation{Initialized: ago(5 * time.Minute), HasPodToBind: true}, packing.AdmitAll},
		"it never initializes":                {packing.Reservation{Created: ago(15 * time.Minute), HasPodToBind: true, LacksDaemonSetPod: true}, packing.AdmitAll},

		"a replacement waits for a slower one": {packing.Reservation{Initialized: ago(5 * time.Minute), IsReplacement: true, HasPodToEvict: true}, packing.AdmitPlannedPods},
		"a replacement's pod is evicted late":  {packing.Reservation{Initialized: ago(5 * time.Minute), IsReplacement: true, HasPodToBind: true}, packing.AdmitPlannedPods},
		"a replacement waits for 15 minutes":   {packing.Reservation{Created: ago(15 * time.Minute), IsReplacement: true, HasPodToEvict: true}, packing.AdmitAll},

		"DaemonSets come first":            {packing.Reservation{HasPodToBind: true, LacksDaemonSetPod: true}, packing.AdmitDaemonSets},
		"a DaemonSet's pod does not start": {packing.Reservation{Initialized: ago(30 * time.Second), HasPodToBind: true, LacksDaemonSetPod: true}, packing.AdmitPlannedPods},

		"an old pod may still get a toleration": {packing.Reservation{Initialized: ago(time.Second), PodWithoutToleration: ago(time.Hour)}, packing.AdmitPlannedPods},
		"a new pod may still get a toleration":  {packing.Reservation{Initialized: ago(time.Minute), PodWithoutToleration: ago(time.Second)}, packing.AdmitPlannedPods},
		"a pod does not get its toleration":     {packing.Reservation{Initialized: ago(30 * time.Second), PodWithoutToleration: ago(time.Hour)}, packing.AdmitAll},
	} {
		c.Created = cmp.Or(c.Created, ago(6*time.Minute))

		assert.Equal(t, c.want, c.Admission(now), name)
	}
}

func TestPlacementMattersOnlyWithSeveralNodesAndShapes(t *testing.T) {
	assert.True(t, packing.PlacementMatters(2, 2))
	assert.False(t, packing.PlacementMatters(1, 9))
	assert.False(t, packing.PlacementMatters(9, 1))
}
