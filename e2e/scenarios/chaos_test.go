package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

var (
	chaosFirstSeed = flag.Uint64("chaos.first", 1, "the first seed of the chaos test")
	chaosSeeds     = flag.Uint64("chaos.seeds", 1, "how many seeds to run")
	chaosLaunches  = flag.Int("chaos.launches", 8, "the minimum number of servers that each seed creates")
	chaosKills     = flag.Int("chaos.kills", 1, "the minimum number of times that each seed kills the controller")
)

// minFaults keeps a seed whose workload grows quickly from ending after only a few faults.
const minFaults = 8

// outageEvery selects the seeds that have a long outage. Of the same number of seeds, two have a kill during a move of rebalancing.
const outageEvery = 4

// TestChaos is for what only a real API server shows, such as RBAC and admission. The simulator has the long runs.
// It fails if the checker finds a violation, or if the cluster does not recover after the faults stop.
// The seed determines the random choices. Their effects also depend on timing.
func TestChaos(t *testing.T) {
	long(t)
	t.Parallel()
	var launches, kills, faulted, killsInMoves atomic.Int64
	t.Cleanup(func() {
		t.Logf("total: %d seeds, %d launches, %d controller kills (%d during a move), %d faults", *chaosSeeds, launches.Load(), kills.Load(), killsInMoves.Load(), faulted.Load())
	})
	for seed := *chaosFirstSeed; seed < *chaosFirstSeed+*chaosSeeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newChaosRun(t, seed, setup{})
			r.startWorkloads()
			if seed%outageEvery == 0 {
				r.longOutage()
			}
			if seed%outageEvery > 1 && len(r.checker.violations()) == 0 {
				r.killDuringMove()
				killsInMoves.Add(1)
			}
			for step := 1; (len(r.bought()) < *chaosLaunches || r.kills < *chaosKills || r.faults < minFaults) && len(r.checker.violations()) == 0; step++ {
				r.step(step)
			}
			assert.Empty(t, r.checker.violations())
			r.awaitRecovery()
			assert.Empty(t, r.checker.violations())
			launches.Add(int64(len(r.bought())))
			kills.Add(int64(r.kills))
			faulted.Add(int64(r.faults))
		})
	}
}

// chaosRun is one seed's run.
type chaosRun struct {
	*cluster

	random   *rand.Rand
	checker  *checker
	replicas map[string]int
	history  []string
	// workingPools names the NodePools whose pods must run at the end.
	workingPools  []string
	kills, faults int
}

func newChaosRun(t *testing.T, seed uint64, base setup) *chaosRun {
	t.Helper()
	base.env = []string{"UPCLOUD_ORPHAN_GRACE=20s", "UPCLOUD_REPAIR_TOLERATION=45s", fmt.Sprint("UPCLOUD_SPEND_LIMIT=", chaosClusterLimit/100.0)}
	base.BillingPeriod = chaosPeriod
	r := &chaosRun{cluster: start(t, base), random: rand.New(rand.NewPCG(seed, 0)), replicas: map[string]int{"guarded": 2, "db": 1}}
	r.workingPools = []string{"default", "gpu"}
	r.checker = newChecker(r.cluster)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed; run it again with `make chaos-sandbox FIRST=%[1]d SEEDS=1`\n%s", seed, r.checker.Timeline(r.history))
		}
	})
	return r
}

func (r *chaosRun) record(format string, args ...any) {
	r.history = append(r.history, audit.Line(time.Now(), "* "+fmt.Sprintf(format, args...)))
}

// startWorkloads starts the workloads under the two faults that a provider most easily handles wrongly:
// a create request whose response is lost, and a server that stops with a volume attached.
func (r *chaosRun) startWorkloads() {
	r.inject(faults.Request{Name: "lost-reply", Target: "createServer", Times: 1})
	r.applyClass("")
	r.applyDefaultPool(fmt.Sprintf(", %s: '%v'", v1alpha2.AnnotationSpendLimit, chaosPoolLimit/100.0))
	r.applyPool(pool{name: "gpu", annotations: notHeld, requirements: gpuFamily, template: "taints: [{key: gpu, effect: NoSchedule}]", spec: allAtOnce})
	r.create(testbed.Database(1))
	r.await("db to run", func() bool { return len(r.pods("db", testbed.Running)) == 1 || len(r.checker.violations()) > 0 })
	if len(r.checker.violations()) > 0 {
		return
	}
	// A simulated pod does not wait for its volume. The server is in maintenance during the attachment, and cannot be stopped then.
	r.await("the volume to be attached", func() bool {
		return slices.ContainsFunc(r.Cloud.Storages(), func(s upcloudtest.Storage) bool { return s.IsData && s.Server != "" })
	})
	r.await("the maintenance to end", func() bool {
		return !slices.ContainsFunc(r.Cloud.Servers(), func(s upcloudtest.Server) bool { return s.State == "maintenance" })
	})
	r.inject(faults.Request{Name: "stuck-volumes"})
	r.injectNodeFault("stop", r.awaitRunning("db", 1)[0].Spec.NodeName)
	require.NotEmpty(r.t, r.Cloud.Ledger(upcloudtest.Interrupted), "the stop was refused")
	r.awaitLedger(upcloudtest.ServerDeleted, 1)
	r.ClearFaults()

	r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: guarded}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: guarded}}}}`)
	r.create(testbed.Apart(testbed.Deployment("guarded", 2, "cpu=100m")))
	r.create(testbed.Apart(testbed.Deployment("web", 0, "cpu=300m")))
	r.create(testbed.Deployment("batch", 0, "cpu=1500m"))
	r.create(testbed.Deployment("mixed-small", 0, "cpu=700m", "memory=1Gi"))
	r.create(testbed.Deployment("mixed-large", 0, "cpu=3", "memory=5Gi"))
	train := testbed.Deployment("train", 0, "nvidia.com/gpu=1")
	train.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	r.create(train)
	r.startPurchaseLoop()
}

// notHeld keeps nodes coming and going.
const notHeld = v1alpha2.AnnotationPaidHour + ": 'false'"

func (r *chaosRun) applyDefaultPool(moreAnnotations string) {
	r.applyPool(pool{requirements: "{key: karpenter.k8s.upcloud/instance-cpu, operator: Lt, values: ['5']}", annotations: notHeld + moreAnnotations, spec: allAtOnce})
}

// startPurchaseLoop applies a bad configuration. It has its own NodeClass, because an edit of that would end its pause.
func (r *chaosRun) startPurchaseLoop() {
	r.apply(classManifest(audit.LoopingPool, ""))
	r.applyPool(pool{name: audit.LoopingPool, class: audit.LoopingPool, annotations: notHeld, template: "expireAfter: 30s, taints: [{key: looping, effect: NoSchedule}]", spec: allAtOnce})
	looping := testbed.InPool(testbed.Deployment(audit.LoopingPool, 1, "cpu=100m"), audit.LoopingPool)
	looping.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "looping", Operator: corev1.TolerationOpExists}}
	r.create(looping)
}

func (r *chaosRun) longOutage() {
	r.record("lose five replies, and then have an outage of six minutes")
	r.replicas["web"] = 8
	r.outlastLaunches(5, func() { r.scale("web", r.replicas["web"]) })
	r.record("end the outage")
	r.ClearFaults()
	r.faults++
}

// killDuringMove lets stock packing buy a large node, and kills the controller at a random stage of the move that replaces it.
func (r *chaosRun) killDuringMove() {
	const name = "moved"
	oversizedPool := pool{name: name, annotations: notHeld + ", " + stockPacking, template: "taints: [{key: moved, effect: NoSchedule}]", spec: allAtOnce}
	r.applyPool(oversizedPool)
	r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: moved}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: moved}}}}`)
	d := testbed.InPool(testbed.Deployment(name, 4, "cpu=3", "memory=4Gi"), name)
	d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: name, Operator: corev1.TolerationOpExists}}
	r.create(d)
	r.replicas[name] = 4
	r.workingPools = append(r.workingPools, name)
	r.awaitRunning(name, 4)

	oversizedPool.annotations = notHeld
	r.applyPool(oversizedPool)
	r.awaitEvent("Rebalancing")
	time.Sleep(time.Duration(r.random.IntN(15000)) * time.Millisecond)
	r.record("kill -9 the controller during a move")
	r.crash()
	r.kills++
}

func (r *chaosRun) step(number int) {
	require.Less(r.t, number, 600, "launches have stopped")
	time.Sleep(time.Duration(500+r.random.IntN(3000)) * time.Millisecond)
	switch roll := r.random.IntN(100); {
	case roll < 8:
		for _, name := range []string{"mixed-small", "mixed-large"} {
			r.replicas[name] = r.random.IntN(4)
			r.record("scale %s to %d", name, r.replicas[name])
			r.scale(name, r.replicas[name])
		}
	case roll < 30:
		name := faults.Pick(r.random, "web", "web", "batch", "train")
		r.replicas[name] = r.random.IntN(map[string]int{"web": 11, "batch": 7, "train": 3}[name])
		r.record("scale %s to %d", name, r.replicas[name])
		r.scale(name, r.replicas[name])
	case roll < 34:
		r.record("drift every node")
		r.applyClass(fmt.Sprintf("kubeletArgs: [{key: v, value: '%d'}]", number))
	case roll < 42:
		r.deleteClaim()
	case roll < 52:
		r.killController()
	case roll < 64:
		r.injectRandomNodeFault()
	case roll < 90:
		r.inject(faults.RandomForAPI(r.random))
	default:
		r.record("clear the faults")
		r.ClearFaults()
	}
}

func (r *chaosRun) inject(request faults.Request) {
	// The server may have been deleted since it was chosen.
	err := faults.Apply(r.t.Context(), r.Testbed, request)
	r.record("%+v: %v", request, err)
	if err == nil {
		r.faults++
	}
}

// injectRandomNodeFault keeps at most one faulty server at a time. With many, the controller correctly pauses and waits for an operator.
func (r *chaosRun) injectRandomNodeFault() {
	name := faults.Pick(r.random, "stop", "stop", "delete", "maintenance", "dead-kubelet", "broken-node")
	roll := r.random.Int()
	claims := r.claimsThatAre(karpv1.ConditionTypeInitialized)
	if len(claims) > 0 && !slices.ContainsFunc(claims, func(c karpv1.NodeClaim) bool { return r.checker.hasNodeFault(c.Status.NodeName) }) {
		r.injectNodeFault(name, claims[roll%len(claims)].Status.NodeName)
	}
}

func (r *chaosRun) injectNodeFault(name, nodeName string) {
	if name != "maintenance" {
		r.checker.faultedNodes.Store(nodeName, true)
	}
	r.inject(faults.Request{Name: name, Target: nodeName, For: 20 * time.Second})
}

func (r *chaosRun) deleteClaim() {
	roll := r.random.Int()
	// An operator's deletion is not a wasted purchase, so it would let the loop buy more.
	claims := slices.DeleteFunc(r.claims(), func(claim karpv1.NodeClaim) bool { return claim.Labels[karpv1.NodePoolLabelKey] == audit.LoopingPool })
	if len(claims) > 0 {
		claim := &claims[roll%len(claims)]
		r.record("delete NodeClaim %s", claim.Name)
		r.must(client.IgnoreNotFound(r.Client.Delete(r.t.Context(), claim)))
	}
}

// killController kills the controller just after a call that changes a server, if one happens soon.
func (r *chaosRun) killController() {
	writes := func() int { return len(r.Cloud.Calls("createServer", "stopServer", "deleteServer")) }
	before := writes()
	for deadline := time.Now().Add(8 * time.Second); writes() == before && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	r.record("kill -9 the controller")
	r.controller.Kill()
	// The controller correctly exits if the token is rejected at start-up, and Kubernetes would restart it.
	r.Cloud.EditTrouble(func(t *upcloudtest.Trouble) { t.TokenRevoked = false })
	r.startController()
	r.kills++
}

// awaitRecovery clears the faults, and waits for the controller to recover. Its only help is what an operator would give:
// the spend limit of the NodePool is lifted, and an edit ends any pause that repeated node faults have caused.
func (r *chaosRun) awaitRecovery() {
	r.record("stop injecting faults")
	r.ClearFaults()
	r.scale(audit.LoopingPool, 0)
	r.checker.liftPoolLimit()
	r.applyDefaultPool("")
	edits := 0
	r.await("every pod to run on a working node", func() bool {
		for _, name := range r.workingPools {
			if pause := r.poolPause(name); pause != "" {
				edits++
				r.record("edit NodePool %s, which is paused: %s", name, pause)
				r.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}, fmt.Sprintf(`{"spec": {"limits": {"cpu": %d}}}`, 1000+edits))
			}
		}
		for name, count := range r.replicas {
			if len(r.pods(name, testbed.Ready)) != count {
				return false
			}
		}
		return len(r.claims()) == len(r.claimsThatAre(karpv1.ConditionTypeInitialized))
	})
	r.await("every reservation to end", func() bool { return len(r.reservedNodes()) == 0 })
	r.checker.stop()
	r.record("remove all workloads")
	for name := range r.replicas {
		if name != "db" {
			r.scale(name, 0)
		}
	}
	r.must(r.Client.Delete(r.t.Context(), testbed.Database(0)))
	r.awaitNothingLeft()
}
