package bubble

import (
	"fmt"
	"os"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// tickInterval is virtual time.
	tickInterval = time.Second
	// checkInterval is real time. Checks are counted, and not timed, so that a suspended process has not stalled.
	checkInterval = time.Second
	// maxIdleChecks is how many checks in a row may find that neither the clock nor the CPU time has moved.
	maxIdleChecks = 5
	// idleCPU is the most CPU time that a process uses between two checks when nothing runs.
	idleCPU = 10 * time.Millisecond
	// maxCPUPerTick is far above what planning for thousands of pods takes.
	maxCPUPerTick = 2 * time.Minute
)

// stallDetector ends the process if the virtual clock has stopped.
type stallDetector struct{ ticks atomic.Int64 }

// tick runs inside the bubble.
func (d *stallDetector) tick() {
	for range time.Tick(tickInterval) {
		d.ticks.Add(1)
	}
}

// watch runs outside the bubble.
func (d *stallDetector) watch() {
	var p progress
	for range time.Tick(checkInterval) {
		if cause := p.check(d.ticks.Load(), CPUTime()); cause != "" {
			fmt.Fprintf(os.Stderr, "The virtual clock has stopped %s after the start: %s. The goroutines:\n\n", time.Duration(p.ticks)*tickInterval, cause)
			_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			os.Exit(1)
		}
	}
}

// progress is what the checks so far have seen.
type progress struct {
	ticks                 int64
	cpuAtTick, cpuAtCheck time.Duration
	idleChecks            int
}

// check returns why the clock counts as stopped, or nothing.
func (p *progress) check(ticks int64, cpu time.Duration) (cause string) {
	switch {
	case ticks != p.ticks:
		*p = progress{ticks: ticks, cpuAtTick: cpu}
	case cpu-p.cpuAtCheck > idleCPU:
		p.idleChecks = 0
	default:
		p.idleChecks++
	}
	p.cpuAtCheck = cpu
	switch {
	case p.idleChecks >= maxIdleChecks:
		return "a goroutine waits for something outside the simulation"
	case cpu-p.cpuAtTick > maxCPUPerTick:
		return "a goroutine computes and never waits"
	}
	return ""
}

// CPUTime is the real CPU time that the process has used.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
