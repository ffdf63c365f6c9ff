package chaos

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

// step waits a while, and then does one thing at random.
func (r *run) step() {
	time.Sleep(r.upTo(40 * time.Second))
	type action struct {
		weight int
		take   func()
	}
	actions := []action{
		{300, r.scale}, {16, r.rollOut}, {12, r.startJob}, {3, r.startOwnerlessPod}, {2, r.addLocalVolume}, {2, r.disableScaleDown},
		{4, r.drift}, {3, r.editLimits}, {1, r.beginBacklog}, {12, r.deleteNodeClaim}, {6, r.drainByHand}, {12, r.kill},
	}
	if !r.checker.isCalm {
		actions = append(actions, []action{{5, r.breakNode}, {16, r.breakAPI}, {2, r.lowerQuota}, {1, r.beginOutage}}...)
	}
	var total int
	for _, action := range actions {
		total += action.weight
	}
	roll := r.random.IntN(total)
	for _, action := range actions {
		roll -= action.weight
		if roll < 0 {
			action.take()
			break
		}
	}
	r.checker.locked(r.checker.checkWaits)
	r.undoWhatIsDue(time.Now())
}

func (r *run) upTo(longest time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(longest)))
}

// undo is the end of something that a step has begun.
type undo struct {
	at   time.Time
	take func()
}

func (r *run) undoWithin(longest time.Duration, take func()) {
	r.undos = append(r.undos, undo{time.Now().Add(r.upTo(longest)), take})
}

func (r *run) undoWhatIsDue(now time.Time) {
	r.undos = slices.DeleteFunc(r.undos, func(u undo) bool {
		if u.at.After(now) {
			return false
		}
		u.take()
		return true
	})
}

// newName returns a name that no object of the run has had.
func (r *run) newName(prefix string) string { return fmt.Sprint(prefix, "-", len(r.history)) }

func (r *run) scale() {
	d := faults.Pick(r.random, r.scalables...)
	replicas := d.least + r.random.IntN(d.most-d.least+1)
	r.record("scale %s to %d", d.Name, replicas)
	r.must(r.Scale(r.ctx, d.Name, replicas))
}

func (r *run) rollOut() {
	d := faults.Pick(r.random, r.scalables...).Deployment
	r.record("roll %s out", d.Name)
	apiserver.Edit(r.API, cluster.Admin, d, func(d *appsv1.Deployment) { annotated(d, "revision", r.newName("revision")) })
}

func (r *run) startJob() {
	j := job(r.newName("job"), time.Minute+r.upTo(30*time.Minute))
	r.record("start %s", j.GetName())
	r.must(r.Client.Create(r.ctx, j))
	r.undoWithin(2*time.Hour, func() { r.API.Delete(cluster.Admin, j) })
}

func (r *run) startOwnerlessPod() {
	pod := ownerlessPod(r.newName("ownerless"))
	r.record("start %s", pod.Name)
	r.must(r.Client.Create(r.ctx, pod))
	r.undoWithin(90*time.Minute, func() { r.API.Delete(cluster.Admin, pod) })
}

// isWorking is true for a node of the NodePool "default" whose removal has not begun.
func isWorking(node *corev1.Node) bool {
	isDisrupted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == karpv1.DisruptedTaintKey })
	isInitialized := node.Labels[karpv1.NodeInitializedLabelKey] == "true"
	return node.Labels[karpv1.NodePoolLabelKey] == defaultPool && isInitialized && node.DeletionTimestamp == nil && !isDisrupted
}

// workingNode returns nil if there is none.
func (r *run) workingNode() *corev1.Node {
	nodes := slices.DeleteFunc(apiserver.List[*corev1.Node](r.API), func(node *corev1.Node) bool { return !isWorking(node) })
	if len(nodes) == 0 {
		return nil
	}
	return faults.Pick(r.random, nodes...)
}

func (r *run) addLocalVolume() {
	node := r.workingNode()
	if node == nil || r.pinnedNode != "" {
		return
	}
	volume := localVolume(r.newName("local"), node.Name)
	claim := claimOf(volume)
	r.record("add a local volume to %s", node.Name)
	r.must(r.Client.Create(r.ctx, volume))
	r.must(r.Client.Create(r.ctx, claim))
	r.pinnedNode = node.Name
	r.checker.locked(func() { setSince(r.checker.pinnedAt, node.Name, true) })
	r.undoWithin(3*time.Hour, func() {
		r.record("remove the local volume of %s", node.Name)
		r.checker.locked(func() { setSince(r.checker.pinnedAt, node.Name, false) })
		r.pinnedNode = ""
		r.API.Delete(cluster.Admin, claim)
		r.API.Delete(cluster.Admin, volume)
	})
}

func (r *run) disableScaleDown() {
	node := r.workingNode()
	if node == nil {
		return
	}
	set := func(value string) {
		r.record("set scale-down-disabled of %s to %s", node.Name, value)
		apiserver.Edit(r.API, cluster.Admin, node, func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, scaleDownDisabled, value) })
	}
	set("true")
	r.undoWithin(3*time.Hour, func() { set("false") })
}

func (r *run) drift() {
	r.settings.revision++
	r.applySettings()
}

func (r *run) editLimits() {
	r.settings.cpuLimit = faults.Pick(r.random, 30, 60, 1000, 1000, 1000)
	r.settings.budget = faults.Pick(r.random, "10%", "50%", "100%")
	r.applySettings()
}

// beginBacklog leaves the NodePool's limit a few cores above its use, and adds more pods than those hold.
func (r *run) beginBacklog() {
	if r.hasBacklog {
		return
	}
	r.hasBacklog = true
	r.settings.cpuLimit = int(apiserver.Get[*karpv1.NodePool](r.API, "", defaultPool).Status.Resources.Cpu().Value()) + 4
	r.applySettings()
	r.record("begin a backlog")
	r.must(r.Scale(r.ctx, backlog, 25))
	r.undoWithin(time.Hour, func() {
		r.record("end the backlog")
		r.must(r.Scale(r.ctx, backlog, 0))
		r.hasBacklog = false
		r.settings.cpuLimit = 1000
		r.applySettings()
	})
}

func (r *run) drainByHand() {
	node := r.workingNode()
	if node == nil || node.Spec.Unschedulable {
		return
	}
	r.record("drain %s", node.Name)
	r.excuseLossOfReplacement(node.Annotations)
	r.must(r.Drain(r.ctx, node.Name))
	r.undoWithin(20*time.Minute, func() {
		r.record("uncordon %s", node.Name)
		r.must(r.Cordon(r.ctx, node.Name, false))
	})
}

// excuseLossOfReplacement is for a node that an operator takes away. If it replaces another, the moved pods may have no other.
func (r *run) excuseLossOfReplacement(annotations map[string]string) {
	if annotations[v1alpha2.AnnotationReplaces] != "" || annotations[v1alpha2.AnnotationRepair] != "" {
		r.checker.locked(func() { r.checker.excuseWaits(recreationTime) })
	}
}

func (r *run) applySettings() {
	r.record("apply %+v", r.settings)
	r.must(r.Apply(r.ctx, r.settings.manifests()))
}

// deleteNodeClaim leaves the loop alone. An operator's deletion is not a wasted purchase, so it would let the loop buy more.
func (r *run) deleteNodeClaim() {
	claims := slices.DeleteFunc(apiserver.List[*karpv1.NodeClaim](r.API), func(claim *karpv1.NodeClaim) bool {
		return claim.Labels[karpv1.NodePoolLabelKey] == audit.LoopingPool
	})
	if len(claims) > 0 {
		claim := faults.Pick(r.random, claims...)
		r.record("delete NodeClaim %s", claim.Name)
		r.excuseLossOfReplacement(claim.Annotations)
		r.API.Delete(cluster.Admin, claim)
	}
}

// breakNode keeps to one broken node at a time. With many, the controller rightly stops and waits for an operator.
func (r *run) breakNode() {
	node := r.workingNode()
	if pinned := apiserver.Get[*corev1.Node](r.API, "", r.pinnedNode); pinned != nil && r.random.IntN(4) == 0 {
		node = pinned
	}
	if node == nil || apiserver.Get[*corev1.Node](r.API, "", r.brokenNode) != nil {
		return
	}
	name := faults.Pick(r.random, "stop", "stop", "delete", "maintenance", "dead-kubelet", "broken-node")
	if name != "maintenance" {
		r.brokenNode = node.Name
		r.checker.locked(func() { r.checker.waived.Insert(node.Name) })
	}
	if name == "delete" {
		r.checker.locked(func() { r.checker.lost.Insert(node.Name) })
	}
	r.inject(faults.Request{Name: name, Target: node.Name, For: r.upTo(5 * time.Minute)})
}

func (r *run) breakAPI() {
	request := faults.RandomForAPI(r.random)
	if request.Name == "sold-out" {
		r.beginScarcity(request.Target)
	}
	r.inject(request)
	r.undoWithin(10*time.Minute, r.clearFaults)
}

func (r *run) lowerQuota() {
	r.beginScarcity("")
	r.injectLongFault(faults.Request{Name: "quota", Target: fmt.Sprint("cores=", 20+r.random.IntN(40))})
}

func (r *run) beginOutage() {
	r.injectLongFault(faults.Request{Name: "server-error", AfterEffect: r.random.IntN(2) == 0})
}

func (r *run) injectLongFault(request faults.Request) {
	r.inject(request)
	r.longFaults++
	r.undoWithin(30*time.Minute, func() {
		r.longFaults--
		r.clearFaults()
	})
}

func (r *run) beginScarcity(plan string) {
	r.checker.locked(func() { r.checker.scarce = append(r.checker.scarce, scarcity{plan: plan, from: time.Now()}) })
}

func (r *run) inject(request faults.Request) {
	// The server may have been deleted since it was chosen.
	err := faults.Apply(r.ctx, r.Testbed, request)
	r.record("%+v: %v", request, err)
	if err == nil {
		r.report.Faults++
		r.checker.locked(func() { r.checker.excuseWaits(faultAftermath) })
	}
}

const ampleCores = 10_000

func (r *run) clearFaults() {
	if r.longFaults > 0 {
		return
	}
	r.record("clear the faults")
	r.ClearFaults()
	r.Cloud.SetLimit("cores", ampleCores)
	r.checker.locked(func() {
		r.checker.endScarcity()
		r.checker.excuseWaits(faultAftermath)
	})
}

// kill comes just after a change of load in half of the cases, when create requests are under way.
func (r *run) kill() {
	if r.random.IntN(2) == 0 {
		r.scale()
		time.Sleep(r.upTo(20 * time.Second))
	}
	r.record("kill -9 the controller")
	r.KillController()
	r.report.Kills++
	time.Sleep(r.upTo(faults.Pick(r.random, time.Second, 20*time.Second, 20*time.Second, 5*time.Minute)))
	r.record("start the controller")
	r.checker.locked(func() { r.checker.excuseWaits(0) })
	r.StartController()
}
