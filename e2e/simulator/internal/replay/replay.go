// Package replay runs a trace under a policy, and measures what the user gets: the bill, the wait and the evictions.
package replay

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

const (
	// warmUp lets the controller start before the first pod arrives.
	warmUp = time.Minute
	// patience is how long the end of a run waits for the next job to start, and for the next server to go.
	patience = 2 * time.Hour
	// maxOvertime bounds a run whose jobs are evicted again and again.
	maxOvertime = 7 * 24 * time.Hour
	// samplesPerTrace is the resolution of Result.Timeline.
	samplesPerTrace = 500
)

// Request is one run. Only Trace and Policy are required.
type Request struct {
	cluster.Options

	Trace     trace.Trace
	Policy    Policy
	Manifests Manifests
	// NodeGroupPlan is the plan of the policy NodeGroup.
	NodeGroupPlan string
}

// Result is what the user gets. Money is in whole units of Currency.
type Result struct {
	Policy   Policy  `json:"policy"`
	Bill     float64 `json:"bill"`
	Currency string  `json:"currency"`
	// Servers counts all that were bought, and Replacements those of them that took the place of other nodes.
	Servers      int `json:"servers"`
	Replacements int `json:"replacements"`
	PeakServers  int `json:"peakServers"`
	// The wait is from a row's start until its pod first runs. A row that ends before that has waited all its time.
	WaitMeanSeconds float64 `json:"waitMeanSeconds"`
	WaitP95Seconds  float64 `json:"waitP95Seconds"`
	NeverRan        int     `json:"neverRan"`
	// Evictions counts every pod that the controller moved, by any means.
	Evictions int `json:"evictions"`
	// LostWorkShare is the running time that jobs lost to those moves, over the time that all jobs need.
	LostWorkShare float64 `json:"lostWorkShare"`
	// Outages counts the moves that left a Deployment with no Ready pod.
	Outages int `json:"outages"`
	// ServersLeft were still billed when the run ended.
	ServersLeft int `json:"serversLeft"`
	// Obstacle is the last reason that the controller gave for a pod with no node.
	Obstacle string   `json:"obstacle,omitempty"`
	Timeline []Sample `json:"timeline,omitempty"`
}

// Sample is the fleet and the bill so far, at one time.
type Sample struct {
	At      time.Duration
	Servers int
	Bill    float64
}

// Run must be called in a bubble. It calls progress now and then, with the share of the trace that has passed.
func Run(ctx context.Context, request Request, progress func(share float64)) (Result, error) {
	c, err := cluster.Start(ctx, request.Options)
	if err != nil {
		return Result{}, err
	}
	return RunOn(ctx, c, request, progress)
}

// RunOn is Run for a cluster that has been started, and has no controller yet.
func RunOn(ctx context.Context, c *cluster.Cluster, request Request, progress func(share float64)) (Result, error) {
	// A NodeClass with no public address needs this.
	c.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.DefaultRoute = true })
	if err := request.Install(ctx, c.Testbed); err != nil {
		return Result{}, err
	}
	r := run{Cluster: c, recorder: newRecorder()}
	c.API.Observe(r.recorder.observe)
	c.API.Observe(r.removeFinishedJob)
	c.StartController()
	time.Sleep(warmUp)

	stopSampling := r.sample(request.Trace.End(), progress)
	if err := request.play(ctx, c.Testbed, func(s step) { c.API.Locked(func() { r.recorder.step(s) }) }); err != nil {
		return Result{}, err
	}
	if err := r.finishJobs(ctx); err != nil {
		return Result{}, err
	}
	AwaitNoServers(c.Cloud)
	return r.result(request, stopSampling()), nil
}

type run struct {
	*cluster.Cluster

	recorder *recorder
}

// removeFinishedJob keeps the pods of finished Jobs from piling up, as ttlSecondsAfterFinished would.
func (r run) removeFinishedJob(change apiserver.Change) {
	if job, isJob := change.After.(*batchv1.Job); isJob && job.Status.CompletionTime != nil && job.DeletionTimestamp == nil {
		go r.API.Delete(apiserver.GarbageCollector, job)
	}
}

func (r run) sample(length time.Duration, progress func(float64)) (stop func() []Sample) {
	began := time.Now()
	var samples []Sample
	take := func() {
		samples = append(samples, Sample{At: time.Since(began), Servers: len(r.Cloud.Servers()), Bill: r.Cloud.Bill().Cents / 100})
		progress(min(1, float64(time.Since(began))/float64(length+time.Hour)))
	}
	stopping := make(chan struct{})
	go func() {
		for {
			take()
			select {
			case <-time.After(max(time.Minute, length/samplesPerTrace)):
			case stopping <- struct{}{}:
				return
			}
		}
	}()
	return func() []Sample {
		<-stopping
		take()
		return samples
	}
}

// finishJobs waits for the jobs, and then deletes those that do not get to run.
func (r run) finishJobs(ctx context.Context) error {
	began := time.Now()
	for lastBusy := began; time.Since(lastBusy) < patience && time.Since(began) < maxOvertime; time.Sleep(time.Minute) {
		var unfinished, running int
		r.API.Locked(func() { unfinished, running = r.recorder.jobs() })
		if unfinished == 0 {
			return nil
		}
		if running > 0 {
			lastBusy = time.Now()
		}
	}
	var unfinished []string
	r.API.Locked(func() { unfinished = r.recorder.giveUp() })
	for _, name := range unfinished {
		if err := r.Client.Delete(ctx, testbed.Job(name, 0)); err != nil {
			return err
		}
	}
	return nil
}

// AwaitNoServers also returns when the fleet has stopped shrinking.
func AwaitNoServers(cloud *upcloudtest.Cloud) {
	fewest := len(cloud.Servers())
	for lastShrunk := time.Now(); time.Since(lastShrunk) < patience; {
		// A server that has just been asked for is not listed yet.
		time.Sleep(time.Minute)
		left := len(cloud.Servers())
		if left == 0 {
			return
		}
		if left < fewest {
			fewest = left
			lastShrunk = time.Now()
		}
	}
}

func (r run) result(request Request, timeline []Sample) Result {
	bill := r.Cloud.Bill()
	result := Result{Policy: request.Policy, Bill: bill.Cents / 100, Currency: bill.Currency, Timeline: timeline}
	for _, entry := range r.Cloud.Ledger(upcloudtest.ServerCreated, upcloudtest.ServerDeleted) {
		if entry.Event == upcloudtest.ServerDeleted {
			result.ServersLeft--
			continue
		}
		result.Servers++
		result.ServersLeft++
		result.PeakServers = max(result.PeakServers, result.ServersLeft)
	}
	work := lo.SumBy(request.Trace, func(row trace.Row) time.Duration { return lo.Ternary(row.Kind == trace.Job, row.End-row.Start, 0) })
	r.API.Locked(func() { r.recorder.addTo(&result, work) })
	return result
}

func (r *recorder) addTo(result *Result, work time.Duration) {
	result.Replacements = len(r.replacements)
	result.Evictions = len(r.moved)
	result.Outages = r.outages
	result.NeverRan = r.neverRan
	result.Obstacle = r.lastObstacle
	if work > 0 {
		result.LostWorkShare = float64(r.lostWork) / float64(work)
	}
	if waits := slices.Sorted(slices.Values(r.waits)); len(waits) > 0 {
		result.WaitMeanSeconds = lo.MeanBy(waits, time.Duration.Seconds)
		result.WaitP95Seconds = waits[(len(waits)*95+99)/100-1].Seconds()
	}
}
