package kube

import (
	"time"

	"k8s.io/utils/clock"
)

// StoppedClock is for core's functions that take a whole clock, and only ask for the time.
func StoppedClock(now time.Time) clock.Clock { return stoppedClock{now: now} }

type stoppedClock struct {
	clock.RealClock

	now time.Time
}

func (c stoppedClock) Now() time.Time { return c.now }
