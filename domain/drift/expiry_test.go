package drift_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

func TestExpiryBeginsAFifthOfTheLifetimeAndAtMostADayAhead(t *testing.T) {
	created := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

	assert.Equal(t, created.Add(8*time.Hour), drift.ExpiryBegins(created, 10*time.Hour))
	assert.Equal(t, created.Add(696*time.Hour), drift.ExpiryBegins(created, 720*time.Hour))
}

func TestWhenADaemonSetsPodReplacesItsNode(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	upgraded := now.Add(-time.Hour)
	waited := now.Add(-30 * time.Second)
	for pod, want := range map[drift.DaemonSetPod]bool{
		{Created: waited, FitsANewNode: true}:                                                          true,
		{Created: waited}:                                                                              false,
		{Created: waited.Add(time.Second), FitsANewNode: true}:                                         false,
		{Created: upgraded.Add(-time.Second), FitsANewNode: true}:                                      false,
		{Created: waited, FitsANewNode: true, WasPlanned: true, NodeCreated: upgraded}:                 false,
		{Created: waited, FitsANewNode: true, WasPlanned: true, NodeCreated: now.Add(-24 * time.Hour)}: true,
	} {
		assert.Equal(t, want, pod.ReplacesItsNode(upgraded, now), pod)
	}
}
