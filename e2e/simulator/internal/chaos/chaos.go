// Package chaos mixes workloads, rollouts, edits, faults and kills of the controller at random, and checks the provider's promises.
// A seed fixes the random choices. The order of goroutines differs from run to run, and so do the effects.
package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

// Options say how long a run lasts: until it has had both this many launches and this many kills.
type Options struct {
	Seed            uint64
	Launches, Kills int
	// LogPath is a file for the controller's log.
	LogPath string
}

// Report is the outcome of a run.
type Report struct {
	Launches, Kills, Faults int
	Length                  time.Duration
	Violations              []string
	// Checks counts the decisions of each rule.
	Checks map[string]int
	// Timeline is the ledger, with the run's own actions in between.
	Timeline string
}

const (
	// maxStepsPerLaunch ends a run in which launches have stopped.
	maxStepsPerLaunch = 80
	// recoveryTime is longer than the longest pause.
	recoveryTime = 5 * time.Hour
)

// run is one seed's run. Only its own goroutine uses it.
type run struct {
	*cluster.Cluster

	ctx       context.Context //nolint:containedctx // Every step needs it, and it never ends.
	random    *rand.Rand
	checker   *checker
	settings  settings
	scalables []scalable
	undos     []undo
	history   []string
	report    Report

	brokenNode string
	// pinnedNode has the local volume, if there is one.
	pinnedNode string
	hasBacklog bool
	// longFaults counts the outages and low quotas that have not ended. No fault is cleared during one.
	longFaults int
}

// Run must be called in a bubble.
func Run(ctx context.Context, options Options) (Report, error) {
	began := time.Now()
	catalog := upcloudtest.SampleCatalog()
	c, err := cluster.Start(ctx, cluster.Options{
		Catalog: catalog, LogPath: options.LogPath, Env: map[string]string{"UPCLOUD_SPEND_LIMIT": fmt.Sprint(clusterLimitCents / 100.0)},
	})
	if err != nil {
		return Report{}, err
	}
	r := &run{Cluster: c, ctx: ctx, random: rand.New(rand.NewPCG(options.Seed, 0)), checker: newChecker(c.Cloud), scalables: scalables()}
	r.checker.isCalm = options.Seed%3 == 0
	c.API.Observe(r.checker.observe)
	c.Crashed = r.checkCrash
	r.checker.Limit("", clusterLimitCents)
	liftPoolLimit := r.checker.Limit(defaultPool, poolLimitCents(options.Seed))
	r.start(options.Seed)
	if !r.checker.isCalm {
		r.beginTrouble()
	}
	for steps := 0; r.launches() < options.Launches || r.report.Kills < options.Kills; steps++ {
		if steps > maxStepsPerLaunch*max(options.Launches, 10*options.Kills) {
			r.fail("launches have stopped")
			break
		}
		r.step()
	}
	liftPoolLimit()
	r.awaitRecovery()
	r.awaitNothingLeft()

	r.report.Launches = r.launches()
	r.report.Length = time.Since(began)
	r.checker.locked(func() {
		r.checker.noteFailedCreates(c.Cloud.Calls("createServer"))
		r.checker.checkPurchases(catalog, c.Cloud.Ledger(upcloudtest.ServerCreated))
		r.report.Violations = slices.Concat(r.checker.found, r.checker.Violations())
		r.report.Checks = r.checker.checks
		r.report.Timeline = r.checker.Timeline(r.history)
	})
	return r.report, nil
}

// checkCrash accepts an exit for a token that is refused at the start. The error then explains every wait.
// The controller's goroutine calls it.
func (r *run) checkCrash(err error) {
	isExpected := r.Cloud.Trouble().TokenRevoked && strings.Contains(err.Error(), "UPCLOUD_TOKEN")
	r.checker.locked(func() {
		r.checker.check("the controller has crashed", isExpected, err)
		r.checker.explainAllWaits()
	})
}

func (r *run) launches() int { return len(r.Cloud.Ledger(upcloudtest.ServerCreated)) }

func (r *run) record(format string, args ...any) {
	r.history = append(r.history, audit.Line(time.Now(), "* "+fmt.Sprintf(format, args...)))
}

func (r *run) fail(rule string, subject ...any) {
	r.checker.locked(func() { r.checker.check(rule, false, subject...) })
}

// must is for the run's own writes, which no fault affects.
func (r *run) must(err error) {
	if err != nil {
		panic(err)
	}
}

// start turns the paid hour off for even seeds, so that nodes come and go at any time. In two seeds of five, nodes expire.
func (r *run) start(seed uint64) {
	r.settings = settings{
		paidHour: seed%2 == 1, expireAfter: lo.Ternary(seed%5 < 2, "2h", "720h"), cpuLimit: 1000, budget: "50%",
		spendLimit: fmt.Sprintf("%s: '%v',", v1alpha2.AnnotationSpendLimit, poolLimitCents(seed)/100),
	}
	r.applySettings()
	r.must(r.Apply(r.ctx, fixedManifests))
	for _, object := range fixedWorkloads() {
		r.must(r.Client.Create(r.ctx, object))
	}
	for _, d := range r.scalables {
		// The Deployment controller compares every old ReplicaSet at each change.
		d.Spec.RevisionHistoryLimit = new(int32(0))
		r.must(r.Client.Create(r.ctx, d.Deployment))
	}
	r.StartController()
}

func (r *run) beginTrouble() {
	r.must(r.Apply(r.ctx, loopingManifests))
	r.must(r.Client.Create(r.ctx, loopingWorkload()))
	r.inject(faults.Request{Name: "lost-reply", Target: "createServer", Times: 1})
	r.stopTheDatabasesServer()
}

// stopTheDatabasesServer makes the controller delete a server with a data volume attached, which random steps rarely do.
func (r *run) stopTheDatabasesServer() {
	time.Sleep(10 * time.Minute)
	node := apiserver.Get[*corev1.Pod](r.API, corev1.NamespaceDefault, "db-0").Spec.NodeName
	r.checker.locked(func() { r.checker.waived.Insert(node) })
	r.inject(faults.Request{Name: "stuck-volumes"})
	r.inject(faults.Request{Name: "stop", Target: node})
	r.await("a stopped server was not deleted", func() (left []string) {
		if slices.ContainsFunc(r.Cloud.Servers(), func(s upcloudtest.Server) bool { return s.Hostname == node }) {
			left = append(left, node)
		}
		return left
	})
	r.clearFaults()
}

// awaitRecovery ends the faults and lifts the NodePool's limits. The purchase loop and the pod that fits nowhere remain, and must stop nothing else.
func (r *run) awaitRecovery() {
	r.undoWhatIsDue(time.Now().Add(recoveryTime))
	r.clearFaults()
	r.settings.spendLimit = ""
	r.settings.cpuLimit = 1000
	r.applySettings()
	r.await("the cluster has not recovered", r.unfinishedRecovery)
}

func (r *run) unfinishedRecovery() (unfinished []string) {
	for _, d := range apiserver.List[*appsv1.Deployment](r.API) {
		if d.Name != impossible && d.Name != audit.LoopingPool && (d.Status.ReadyReplicas != *d.Spec.Replicas || d.Status.Replicas != *d.Spec.Replicas) {
			unfinished = append(unfinished, "Deployment "+d.Name)
		}
	}
	if apiserver.Get[*appsv1.StatefulSet](r.API, corev1.NamespaceDefault, "db").Status.ReadyReplicas != 1 {
		unfinished = append(unfinished, "StatefulSet db")
	}
	for _, node := range apiserver.List[*corev1.Node](r.API) {
		if node.Labels[v1alpha2.ReservationKey] != "" {
			unfinished = append(unfinished, "the reservation of "+node.Name)
		}
	}
	return append(unfinished, r.releasedPods()...)
}

func (r *run) releasedPods() (names []string) {
	for _, pod := range apiserver.List[*corev1.Pod](r.API) {
		if pod.Labels[v1alpha2.LabelReleasedHash] != "" {
			names = append(names, "the release of "+pod.Name)
		}
	}
	return names
}

func (r *run) awaitNothingLeft() {
	r.record("remove all workloads")
	r.checker.locked(func() { r.checker.losses = nil })
	for _, d := range apiserver.List[*appsv1.Deployment](r.API) {
		r.API.Delete(cluster.Admin, d)
	}
	r.API.Delete(cluster.Admin, apiserver.Get[*appsv1.StatefulSet](r.API, corev1.NamespaceDefault, "db"))
	r.await("something is left", func() []string {
		left, err := r.Leftovers(r.ctx)
		r.must(err)
		if rate := r.Cloud.Bill().CentsPerHour; rate > 0 {
			left = append(left, fmt.Sprintf("a bill of %.2f cents an hour", rate))
		}
		return left
	})
}

// await fails with the rule unless nothing is missing within the time for recovery.
func (r *run) await(rule string, missing func() []string) {
	for began := time.Now(); len(missing()) > 0 && time.Since(began) < recoveryTime; {
		time.Sleep(time.Minute)
	}
	left := missing()
	r.checker.locked(func() { r.checker.check(rule, len(left) == 0, left) })
}
