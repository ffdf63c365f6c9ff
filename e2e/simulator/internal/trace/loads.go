package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Loads are the built-in ones, by name. Each gives the same trace for the same seed.
var Loads = map[string]func(seed uint64) Trace{"web": Web, "ci": CI, "batch": Batch}

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

// around returns whole seconds from a log-normal distribution.
func (g generator) around(median time.Duration, sigma float64) time.Duration {
	return max(time.Second, time.Duration(float64(median)*math.Exp(sigma*g.NormFloat64())).Round(time.Second))
}

// gap returns the time until the next of arrivals that are independent of each other.
func (g generator) gap(perHour float64) time.Duration {
	return time.Duration(g.ExpFloat64() / perHour * float64(time.Hour)).Round(time.Second)
}

// daytime is 0 at two at night, and 1 at two in the afternoon.
func daytime(at time.Duration) float64 { return (1 - math.Cos((at.Hours()-2)*math.Pi/12)) / 2 }

// Web is a day of twelve services. An autoscaler follows the time of day, and each service has a rollout on two days in three.
func Web(seed uint64) (t Trace) {
	g := newGenerator(seed)
	for i := range 12 {
		milliCPU := []int64{100, 250, 250, 500, 500, 1000}[g.IntN(6)]
		template := Row{Kind: Replica, Name: fmt.Sprint("web-", i), MilliCPU: milliCPU, MemoryMiB: milliCPU * 1024 << g.IntN(3) / 1000}
		t = append(t, g.service(template)...)
	}
	return t
}

const (
	autoscalerInterval = 5 * time.Minute
	// rolloutStep is the time for which a replica and its replacement are both wanted.
	rolloutStep = 45 * time.Second
)

func (g generator) service(template Row) (rows Trace) {
	peak := 3 + 12*g.Float64()
	rolloutAt := time.Duration(g.Float64() * float64(36*time.Hour))
	var running Trace
	// The autoscalers of two services do not act in the same second.
	at := time.Duration(g.IntN(60)) * time.Second
	for noise := 0.0; at < day-time.Hour/4; at += autoscalerInterval {
		noise = 0.9*noise + 0.05*g.NormFloat64()
		wanted := max(2, int(math.Round(peak*(0.3+0.7*daytime(at))*(1+noise))))
		template.Start = at
		for len(running) < wanted {
			running = append(running, template)
		}
		rows = append(rows, running[wanted:].endingAt(at)...)
		running = running[:wanted]
		if at >= rolloutAt {
			rolloutAt = day
			template.Name += "-v2"
			for i := range running {
				rows = append(rows, running[i:i+1].endingAt(at+rolloutStep)...)
				running[i] = template
				running[i].Start = at
				at += rolloutStep
			}
		}
	}
	return append(rows, running.endingAt(day)...)
}

func (t Trace) endingAt(at time.Duration) (ended Trace) {
	for _, row := range t {
		row.End = at
		ended = append(ended, row)
	}
	return ended
}

// CI is a day of pipelines, most of them in working hours. Each starts one to six jobs of some minutes.
func CI(seed uint64) (t Trace) {
	const pipelinesPerHour = 16
	g := newGenerator(seed)
	for at := g.gap(pipelinesPerHour); at < day; at += g.gap(pipelinesPerHour) {
		if g.Float64() > 0.03+0.97*math.Pow(daytime(at), 2) {
			continue
		}
		for range 1 + g.IntN(6) {
			milliCPU := []int64{500, 500, 1000, 1000, 2000, 3000}[g.IntN(6)]
			t = append(t, Row{
				Start: at, End: at + g.around(6*time.Minute, 0.7), MilliCPU: milliCPU, MemoryMiB: milliCPU * 2048 / 1000,
				Kind: Job, Name: fmt.Sprint("job-", len(t)),
			})
		}
	}
	return t
}

// Batch is eight hours of workers that arrive one by one. Most run for minutes, and some for hours. Each is a Deployment of its own.
func Batch(seed uint64) (t Trace) {
	const length, workersPerHour = 8 * time.Hour, 40
	g := newGenerator(seed)
	for at := time.Duration(0); at < length-10*time.Minute; at += g.gap(workersPerHour) {
		t = append(t, Row{
			Start: at, End: min(length, at+g.around(6*time.Minute, 1.5)), MilliCPU: 250 << g.IntN(4), MemoryMiB: 1024 << g.IntN(3),
			Kind: Replica, Name: fmt.Sprint("worker-", len(t)),
		})
	}
	return t
}
