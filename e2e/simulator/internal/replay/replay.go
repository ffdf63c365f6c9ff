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
	// Timeout is what the end of a run allows for the next job to start, and for the next server to go.
	Timeout = 2 * time.Hour
	// maxStay bounds the wait for an empty node.
	maxStay = 7 * 24 * time.Hour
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
	// KillInterval, if it is set, is how often the controller is killed.
	KillInterval time.Duration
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
	// UnfinishedJobs were given up, whether or not they ever ran.
	UnfinishedJobs int `json:"unfinishedJobs"`
	// Evictions counts every pod that the controller moved, by any means.
	Evictions int `json:"evictions"`
	// LostWorkShare is the running time that jobs lost to those moves, over the time that all jobs need.
	LostWorkShare float64 `json:"lostWorkShare"`
	// Outages counts the moves that left a Deployment with no Ready pod.
	Outages int `json:"outages"`
	// ServersLeft never went. They are in the bill until the load has ended.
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
	// Budgets follow the time of day.
	time.Sleep(request.Trace.Start())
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
	r.began = time.Now()

	if request.KillInterval > 0 {
		go r.killEvery(request.KillInterval)
	}
	stopSampling := r.sample(request.Trace.End()-request.Trace.Start(), progress)
	if err := request.play(ctx, c.Testbed, func(s step) { c.API.Locked(func() { r.recorder.step(s) }) }); err != nil {
		return Result{}, err
	}
	loadEnded, err := r.finishJobs(ctx, request.Trace)
	if err != nil {
		return Result{}, err
	}
	AwaitNoServers(c.Cloud, request.Manifests.longestStay())
	result := r.result(request, loadEnded)
	// The timeline ends where the bill does.
	result.Timeline = slices.DeleteFunc(stopSampling(), func(s Sample) bool { return s.Bill > result.Bill+1e-9 })
	return result, nil
}

type run struct {
	*cluster.Cluster

	recorder *recorder
	// began is when the first row started.
	began time.Time
}

// removeFinishedJob keeps the pods of finished Jobs from piling up, as ttlSecondsAfterFinished would.
func (r run) removeFinishedJob(change apiserver.Change) {
	if job, isJob := change.After.(*batchv1.Job); isJob && job.Status.CompletionTime != nil && job.DeletionTimestamp == nil {
		go r.API.Delete(apiserver.GarbageCollector, job)
	}
}

// killEvery runs until the process ends.
func (r run) killEvery(interval time.Duration) {
	for range time.Tick(interval) {
		r.KillController()
		time.Sleep(cluster.RestartDelay)
		r.StartController()
	}
}

func (r run) sample(length time.Duration, progress func(float64)) (stop func() []Sample) {
	var samples []Sample
	take := func() {
		samples = append(samples, Sample{At: time.Since(r.began), Servers: len(r.Cloud.Servers()), Bill: r.Cloud.Bill().Cents / 100})
		progress(min(0.99, float64(time.Since(r.began))/float64(length+time.Hour)))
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

// finishJobs returns when the load has ended. It deletes the jobs that are left once none has finished in twice the time that the longest needs.
func (r run) finishJobs(ctx context.Context, load trace.Trace) (ended time.Time, _ error) {
	lengths := jobLengths(load)
	ended = time.Now()
	unfinished := r.unfinishedJobs()
	for len(unfinished) > 0 && time.Since(ended) < Timeout+2*lo.Max(lengths) {
		time.Sleep(time.Minute)
		if left := r.unfinishedJobs(); len(left) < len(unfinished) {
			unfinished = left
			ended = time.Now()
		}
	}
	if len(unfinished) > 0 {
		ended = lo.Latest(ended, r.began.Add(load.End()-load.Start()))
	}
	r.API.Locked(func() { r.recorder.giveUp(ended) })
	for _, name := range unfinished {
		if err := r.Client.Delete(ctx, testbed.Job(name, 0)); err != nil {
			return ended, err
		}
	}
	return ended, nil
}

func (r run) unfinishedJobs() (names []string) {
	r.API.Locked(func() { names = r.recorder.unfinishedJobs() })
	return names
}

func jobLengths(load trace.Trace) []time.Duration {
	return lo.FilterMap(load, func(row trace.Row, _ int) (time.Duration, bool) { return row.End - row.Start, row.Kind == trace.Job })
}

// AwaitNoServers also returns when the fleet has not shrunk for that long.
func AwaitNoServers(cloud *upcloudtest.Cloud, timeout time.Duration) {
	fewest := len(cloud.Servers())
	for lastShrunk := time.Now(); time.Since(lastShrunk) < timeout; {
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

func (r run) result(request Request, loadEnded time.Time) Result {
	bill := r.Cloud.Bill()
	result := Result{Policy: request.Policy, Bill: bill.Cents / 100, Currency: bill.Currency}
	for _, left := range r.Cloud.Servers() {
		hoursSince := time.Since(left.Created)/time.Hour - max(0, loadEnded.Sub(left.Created))/time.Hour
		result.Bill -= float64(hoursSince) * r.Cloud.CentsPerHourOf(left) / 100
	}
	for _, entry := range r.Cloud.Ledger(upcloudtest.ServerCreated, upcloudtest.ServerDeleted) {
		if entry.Event == upcloudtest.ServerDeleted {
			result.ServersLeft--
			continue
		}
		result.Servers++
		result.ServersLeft++
		result.PeakServers = max(result.PeakServers, result.ServersLeft)
	}
	r.API.Locked(func() { r.recorder.addTo(&result, lo.Sum(jobLengths(request.Trace))) })
	return result
}
