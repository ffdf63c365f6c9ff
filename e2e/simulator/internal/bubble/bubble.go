// Package bubble runs a program in virtual time, with testing/synctest. Time passes only while every goroutine waits.
// A process has one bubble and ends in it, because Karpenter keeps global state, and starts goroutines that nothing stops.
//
// A program that imports it must be linked with -ldflags=-checklinkname=0.
package bubble

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

// Start is the time at which work begins, a Monday. It must be after the real time, which libraries have stored when they were loaded.
var Start = time.Date(2046, time.January, 1, 0, 0, 0, 0, time.UTC)

// gcPercent trades memory for speed. Most of what a simulation allocates lives for one pass of a controller.
const gcPercent = 800

// Main runs work in virtual time, and ends the process.
func Main(work func() error) {
	os.Args = os.Args[:1]
	// Only a test can start a bubble.
	testing.Main(nil, []testing.InternalTest{{Name: "simulation", F: func(t *testing.T) {
		Enter(t, func(*testing.T) {
			if err := work(); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			os.Exit(0)
		})
	}}}, nil, nil)
}

// Enter runs work in virtual time. That must end the process.
func Enter(t *testing.T, work func(*testing.T)) {
	t.Helper()
	// Core reads its flags from these.
	os.Args = os.Args[:1]
	// Goroutines mostly take turns, so a second thread costs more than it gives.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(gcPercent)
	blockFinalizers()
	letTimePassOnMutexes()
	clock := &stallDetector{}
	go clock.watch()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(Start))
		go clock.tick()
		work(t)
	})
}
