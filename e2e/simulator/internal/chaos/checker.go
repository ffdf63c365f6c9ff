package chaos

import (
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

// checker checks the promises against each change of the Kubernetes API, and against the ledger. It asks the controller nothing.
type checker struct {
	*audit.Auditor

	mu    sync.Mutex
	found []string
	// checks counts how often each rule has had something to decide, for the report.
	checks map[string]int

	// These are keyed by name. All workloads are in one namespace.
	pods        map[string]*corev1.Pod
	deployments map[string]*appsv1.Deployment
	replicaSets map[string]*appsv1.ReplicaSet
	nodes       map[string]*corev1.Node
	claims      map[string]*karpv1.NodeClaim
	classes     map[string]*v1alpha2.UpCloudNodeClass
	// claimOfNode keeps the last version of a NodeClaim that is gone.
	claimOfNode map[string]*karpv1.NodeClaim

	// waived names the nodes whose removal waits for no pod: a fault has hit them, or an operator has deleted them.
	waived sets.Set[string]
	// lost names those of them whose servers were deleted from outside, with any local volume.
	lost sets.Set[string]
	// lastEvictions holds the controller's latest eviction from each workload.
	lastEvictions map[string]eviction
	// pinnedAt is since when a node has had a local volume, and keptAt since when the annotation scale-down-disabled.
	pinnedAt, keptAt map[string]time.Time
	// explainedAt is when each pod last had an event from the controller.
	explainedAt map[types.UID]time.Time
	// allowedPlans is keyed by the UID of a NodeClaim.
	allowedPlans map[string][]string
	// scarce lists when plans may not have been available.
	scarce []scarcity
	// losses is oldest first. A pod that was moved before excusedUntil may wait for long.
	losses       []loss
	excusedUntil time.Time
	// overtaken is by the name of the urgent pod.
	overtaken map[string]overtaking
	// isCalm is set for a run with no fault and no bad configuration.
	isCalm bool
}

func newChecker(cloud *upcloudtest.Cloud) *checker {
	return &checker{
		Auditor: audit.New(cloud, time.Hour), checks: map[string]int{},
		pods: map[string]*corev1.Pod{}, deployments: map[string]*appsv1.Deployment{}, nodes: map[string]*corev1.Node{},
		claims: map[string]*karpv1.NodeClaim{}, claimOfNode: map[string]*karpv1.NodeClaim{},
		classes: map[string]*v1alpha2.UpCloudNodeClass{}, replicaSets: map[string]*appsv1.ReplicaSet{},
		lastEvictions: map[string]eviction{}, overtaken: map[string]overtaking{},
		waived: sets.New[string](), lost: sets.New[string](), pinnedAt: map[string]time.Time{}, keptAt: map[string]time.Time{},
		explainedAt: map[types.UID]time.Time{}, allowedPlans: map[string][]string{},
	}
}

func (k *checker) locked(work func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	work()
}

// check records one decision of a rule.
func (k *checker) check(rule string, isKept bool, subject ...any) {
	k.checks[rule]++
	if !isKept {
		k.found = append(k.found, audit.Line(time.Now(), fmt.Sprintf("%s: %v", rule, subject)))
	}
}

func (k *checker) observe(change apiserver.Change) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if before, after := track(k.pods, change); before != nil && after != nil {
		k.checkPod(change.Actor, before, after)
	}
	if before, after := track(k.claims, change); after != nil {
		k.observeClaim(change.Actor, before, after)
	}
	if _, node := track(k.nodes, change); node != nil {
		setSince(k.keptAt, node.Name, node.Annotations[scaleDownDisabled] == "true")
	}
	track(k.deployments, change)
	track(k.replicaSets, change)
	track(k.classes, change)
	if event, isEvent := change.After.(*corev1.Event); isEvent && change.Actor == cluster.Controller {
		k.explainedAt[event.InvolvedObject.UID] = time.Now()
	}
	if pool, isPool := change.After.(*karpv1.NodePool); isPool && k.isCalm {
		pause := pool.DeepCopy().StatusConditions().Get(v1alpha2.ConditionLaunchesAllowed)
		k.check("launches were paused with no fault and no bad configuration", !pause.IsFalse(), pool.Name, pause)
	}
}

func (k *checker) observeClaim(actor apiserver.Actor, before, claim *karpv1.NodeClaim) {
	k.SawNodeClaim(claim)
	k.claimOfNode[claim.Status.NodeName] = claim
	switch {
	case before == nil:
		k.allowedPlans[string(claim.UID)] = plansOf(claim)
	case before.DeletionTimestamp != nil || claim.DeletionTimestamp == nil:
	case actor == cluster.Controller:
		k.checkRemoval(claim.Status.NodeName)
	default:
		k.waived.Insert(claim.Status.NodeName)
	}
}

// track keeps the objects of one kind by name. It returns nil twice for a change of another kind.
func track[T interface{ GetName() string }](objects map[string]T, change apiserver.Change) (before, after T) {
	before, existed := change.Before.(T)
	if existed {
		delete(objects, before.GetName())
	}
	after, exists := change.After.(T)
	if exists {
		objects[after.GetName()] = after
	}
	return before, after
}

func setSince(since map[string]time.Time, key string, isTrue bool) {
	if !isTrue {
		delete(since, key)
	} else if since[key].IsZero() {
		since[key] = time.Now()
	}
}
