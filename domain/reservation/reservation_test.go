package reservation_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

func TestWhichPodsAReservedNodeAdmits(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	for name, c := range map[string]struct {
		reservation.Reservation

		want reservation.Admission
	}{
		"its pods are bound or deleted":       {reservation.Reservation{Initialized: now}, reservation.AdmitAll},
		"a pod waits for it to start":         {reservation.Reservation{HasPodToBind: true}, reservation.AdmitPlannedPods},
		"a pod is still to be evicted":        {reservation.Reservation{Initialized: ago(4 * time.Minute), HasPodToEvict: true}, reservation.AdmitPlannedPods},
		"a pod has not bound in five minutes": {reservation.Reservation{Initialized: ago(5 * time.Minute), HasPodToBind: true}, reservation.AdmitAll},
		"it never initializes":                {reservation.Reservation{Created: ago(15 * time.Minute), HasPodToBind: true, LacksDaemonSetPod: true}, reservation.AdmitAll},

		"a replacement waits for a slower one": {reservation.Reservation{Initialized: ago(5 * time.Minute), IsReplacement: true, HasPodToEvict: true}, reservation.AdmitPlannedPods},
		"a replacement's pod is evicted late":  {reservation.Reservation{Initialized: ago(5 * time.Minute), IsReplacement: true, HasPodToBind: true}, reservation.AdmitPlannedPods},
		"a replacement waits for 15 minutes":   {reservation.Reservation{Created: ago(15 * time.Minute), IsReplacement: true, HasPodToEvict: true}, reservation.AdmitAll},

		"DaemonSets come first":            {reservation.Reservation{HasPodToBind: true, LacksDaemonSetPod: true}, reservation.AdmitDaemonSets},
		"a DaemonSet's pod does not start": {reservation.Reservation{Initialized: ago(30 * time.Second), HasPodToBind: true, LacksDaemonSetPod: true}, reservation.AdmitPlannedPods},

		"an old pod may still get a toleration": {reservation.Reservation{Initialized: ago(time.Second), PodWithoutToleration: ago(time.Hour)}, reservation.AdmitPlannedPods},
		"a new pod may still get a toleration":  {reservation.Reservation{Initialized: ago(time.Minute), PodWithoutToleration: ago(time.Second)}, reservation.AdmitPlannedPods},
		"a pod does not get its toleration":     {reservation.Reservation{Initialized: ago(30 * time.Second), PodWithoutToleration: ago(time.Hour)}, reservation.AdmitAll},
	} {
		c.Created = cmp.Or(c.Created, ago(6*time.Minute))

		assert.Equal(t, c.want, c.Admission(now), name)
	}
}

func TestPlacementMattersOnlyWithSeveralNodesAndShapes(t *testing.T) {
	assert.True(t, reservation.PlacementMatters(2, 2))
	assert.False(t, reservation.PlacementMatters(1, 9))
	assert.False(t, reservation.PlacementMatters(9, 1))
}
