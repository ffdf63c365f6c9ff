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
	type node = reservation.Reservation
	const (
		daemonSets = reservation.AdmitDaemonSets
		planned    = reservation.AdmitPlannedPods
		all        = reservation.AdmitAll
	)
	for name, c := range map[string]struct {
		node

		want reservation.Admission
	}{
		"its pods are bound or deleted":   {node{Usable: now}, all},
		"a pod waits for it to start":     {node{HasPodToBind: true}, planned},
		"a pod has not bound yet":         {node{Usable: ago(29 * time.Second), HasPodToBind: true}, planned},
		"a pod has not bound in 30 s":     {node{Usable: ago(30 * time.Second), HasPodToBind: true, NewestPendingPod: ago(time.Hour)}, all},
		"a pod is evicted late":           {node{Move: reservation.Draining, Usable: ago(5 * time.Minute), HasPodToBind: true, NewestPendingPod: now}, planned},
		"an evicted pod does not bind":    {node{Move: reservation.Draining, HasLostPod: true, Usable: ago(5 * time.Minute), IsContested: true, NewestPendingPod: ago(30 * time.Second)}, all},
		"new pods do not bind either":     {node{Usable: ago(30 * time.Second), HasPodToBind: true, NewestPendingPod: now}, all},
		"a pod is being created again":    {node{Usable: ago(time.Minute), HasLostPod: true, IsContested: true}, planned},
		"and nothing could take its room": {node{Usable: ago(time.Minute), HasLostPod: true}, all},
		"another node's pod would stray":  {node{Usable: ago(time.Minute), AttractsStray: true}, planned},
		"it never initializes":            {node{Created: ago(15 * time.Minute), HasPodToBind: true, LacksDaemonSetPod: true}, all},
		"DaemonSets come first":           {node{HasPodToBind: true, LacksDaemonSetPod: true}, daemonSets},
		"a DaemonSet's pod doesn't start": {node{Usable: ago(30 * time.Second), HasPodToBind: true, LacksDaemonSetPod: true}, planned},

		"no toleration, and it starts":     {node{NewestPendingPod: ago(time.Hour)}, planned},
		"no toleration, and no other pod":  {node{Usable: now, NewestPendingPod: ago(time.Hour)}, all},
		"no toleration, and another pod":   {node{Usable: now, NewestPendingPod: ago(time.Hour), IsContested: true}, planned},
		"no toleration yet, after a move":  {node{Move: reservation.BeforeItsDrain, Usable: now, NewestPendingPod: now}, planned},
		"no toleration, and 30 s are over": {node{Usable: ago(30 * time.Second), NewestPendingPod: ago(time.Hour), IsContested: true}, all},

		"one of several replacements":      {node{Usable: ago(5 * time.Minute), HasPodToEvict: true}, planned},
		"a single replacement starts":      {node{Hold: reservation.NearLimits, HasPodToEvict: true}, planned},
		"a single replacement is usable":   {node{Hold: reservation.NearLimits, Usable: now, HasPodToEvict: true}, all},
		"and other pods wait":              {node{Hold: reservation.NearLimits, Usable: now, HasPodToEvict: true, IsContested: true}, planned},
		"and no further node can be had":   {node{Hold: reservation.NearLimits, Usable: now, HasPodToEvict: true, Pressure: reservation.NoHeadroom}, planned},
		"and it must open before a drain":  {node{Hold: reservation.BeforeDrain, Usable: now, HasPodToEvict: true, Pressure: reservation.NoHeadroom}, all},
		"and a pod waits that cannot run":  {node{Hold: reservation.BeforeDrain, Usable: ago(3 * time.Minute), HasPodToEvict: true, IsContested: true}, all},
		"successors start above a limit":   {node{Usable: now, Move: reservation.BeforeItsDrain, Pressure: reservation.OverLimit}, planned},
		"a drain takes 15 minutes":         {node{Created: ago(15 * time.Minute), Usable: now, HasPodToEvict: true}, all},
		"a drain takes long, at a limit":   {node{Created: ago(time.Hour), Usable: now, HasPodToEvict: true, Pressure: reservation.NoHeadroom}, planned},
		"a move is given up":               {node{Usable: now, Move: reservation.Abandoned, Pressure: reservation.NoHeadroom}, all},
		"a move is given up above a limit": {node{Created: ago(time.Hour), Usable: now, Move: reservation.Abandoned, Pressure: reservation.OverLimit}, planned},
	} {
		c.Created = cmp.Or(c.Created, ago(6*time.Minute))

		assert.Equal(t, c.want, c.Admission(now), name)
	}
}

func TestWhenTheDrainWaitsForAReservation(t *testing.T) {
	assert.False(t, reservation.Always.DelaysDrain(0))
	assert.True(t, reservation.NearLimits.DelaysDrain(time.Second))
	assert.False(t, reservation.NearLimits.DelaysDrain(time.Minute))
	assert.True(t, reservation.BeforeDrain.DelaysDrain(time.Minute))
}

func TestPlacementMattersOnlyWithSeveralNodesAndShapes(t *testing.T) {
	assert.True(t, reservation.PlacementMatters(2, 2))
	assert.False(t, reservation.PlacementMatters(1, 9))
	assert.False(t, reservation.PlacementMatters(9, 1))
}
