package chaos

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/controlplane"
)

// scene is a checker that has seen one node, with one Ready pod of the StatefulSet "app".
type scene struct {
	*checker

	claim *karpv1.NodeClaim
	pod   *corev1.Pod
}

func newScene(t *testing.T) *scene {
	t.Helper()
	cloud, err := upcloudtest.New(upcloudtest.Config{})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	s := &scene{checker: newChecker(cloud), claim: &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{NodeName: "node", ProviderID: "upcloud:////old"}}}
	s.pod = ownerlessPod("app")
	s.pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Controller: new(true)}}
	s.pod.Spec.NodeName = "node"
	s.pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	s.pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	s.observe(apiserver.Change{After: s.claim})
	return s
}

func (s *scene) drift() { s.claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted) }

// beginDrift disrupts the node, whose replacement has this age and is still starting.
func (s *scene) beginDrift(replacementAge time.Duration) {
	s.drift()
	s.claim.StatusConditions().SetTrue(karpv1.ConditionTypeDisruptionReason)
	s.observe(apiserver.Change{After: &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: "new", CreationTimestamp: metav1.NewTime(time.Now().Add(-replacementAge)), Annotations: map[string]string{v1alpha2.AnnotationReplaces: "old"},
	}}})
}

func (s *scene) addReplica() {
	other := s.pod.DeepCopy()
	other.Name = "other"
	s.observe(apiserver.Change{After: other})
}

func (s *scene) end(actor apiserver.Actor, reason string) {
	ended := s.pod.DeepCopy()
	ended.DeletionTimestamp = new(metav1.Now())
	apiserver.SetPodCondition(ended, corev1.PodCondition{Type: corev1.DisruptionTarget, Reason: reason})
	s.observe(apiserver.Change{Actor: actor, Before: s.pod, After: ended})
}

func (s *scene) evict() { s.end(cluster.Controller, apiserver.ReasonEvicted) }

// evictAndWait leaves the next pod pending, ten minutes after a drift has evicted the first.
func (s *scene) evictAndWait() {
	s.pod.OwnerReferences[0].UID = "app"
	s.drift()
	s.evict()
	s.losses[0].at = time.Now().Add(-10 * time.Minute)
	next := ownerlessPod("app")
	next.OwnerReferences = s.pod.OwnerReferences
	s.observe(apiserver.Change{After: next})
}

func (s *scene) deleteClaim(actor apiserver.Actor) {
	deleted := s.claim.DeepCopy()
	deleted.DeletionTimestamp = new(metav1.Now())
	s.observe(apiserver.Change{Actor: actor, Before: s.claim, After: deleted})
}

func (s *scene) addWaitingPod(app string) {
	pod := ownerlessPod(app)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	s.observe(apiserver.Change{After: pod})
}

func (s *scene) buy(plan string, allowed ...string) {
	catalog := upcloudtest.SampleCatalog()
	s.allowedPlans["claim"] = allowed
	server := upcloudtest.Server{Labels: map[string]string{audit.LabelNodeClaimUID: "claim"}}
	server.Plan, _ = lo.Find(catalog.Plans, func(p upcloudtest.Plan) bool { return p.Name == plan })
	s.checkPurchases(catalog, []upcloudtest.Entry{{At: time.Now(), Server: server}})
}

// The name of each case is the violation, or begins with "allowed".
var scenes = map[string]func(*scene){
	"a workload's last Ready pod was evicted for price": (*scene).evict,
	"allowed: that pod, for drift": func(s *scene) {
		s.drift()
		s.evict()
	},
	"allowed: that pod, once an operator has deleted its NodeClaim": func(s *scene) {
		s.deleteClaim(cluster.Admin)
		s.evict()
	},
	"allowed: one of two replicas": func(s *scene) {
		s.addReplica()
		s.evict()
	},
	"a Deployment's last Ready pod was evicted before its successor was Ready": func(s *scene) {
		d := testbed.Deployment("app", 1)
		d.Spec.Strategy.Type = appsv1.RollingUpdateDeploymentStrategyType
		s.observe(apiserver.Change{After: d})
		s.drift()
		s.evict()
	},
	"a workload's last Ready pod was evicted before the new node was ready": func(s *scene) {
		s.beginDrift(0)
		s.evict()
	},
	"allowed: that, if an earlier move has left the new node": func(s *scene) {
		s.beginDrift(time.Minute)
		s.evict()
	},
	"a workload's last Ready pods were evicted together": func(s *scene) {
		s.addReplica()
		s.drift()
		s.evict()
		s.pod.Name = "other"
		s.evict()
	},
	"a pod with no owner was evicted": func(s *scene) {
		s.pod.OwnerReferences = nil
		s.drift()
		s.evict()
	},
	"a pod that runs to completion was evicted": func(s *scene) {
		s.pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		s.drift()
		s.evict()
	},
	"a pod that is not safe-to-evict was evicted for price": func(s *scene) {
		s.addReplica()
		s.pod.Annotations = map[string]string{safeToEvict: "false"}
		s.evict()
	},
	"a pod was deleted without an eviction": func(s *scene) {
		s.addReplica()
		s.end(cluster.Controller, "")
	},
	"a pod ended because its node went without a drain": func(s *scene) { s.end(controlplane.NodeControllers, "") },
	"a node with a local volume was removed": func(s *scene) {
		s.pinnedAt["node"] = time.Now().Add(-time.Minute)
		s.waived.Insert("node")
		s.deleteClaim(cluster.Controller)
	},
	"a node with scale-down-disabled was removed for price": func(s *scene) {
		s.keptAt["node"] = time.Now().Add(-time.Minute)
		s.deleteClaim(cluster.Controller)
	},
	"a pod has waited with no event that says why": func(s *scene) {
		s.addWaitingPod("web")
		s.checkWaits()
	},
	"a pod got a node while one of higher priority waited": func(s *scene) {
		s.addWaitingPod(urgent)
		s.noteOvertaking(ownerlessPod(bulk), false)
		for name := range s.overtaken {
			s.overtaken[name] = overtaking{at: time.Now().Add(-10 * time.Minute)}
		}
		s.checkPriority()
	},
	"allowed: that, while its own node starts": func(s *scene) {
		s.addWaitingPod(urgent)
		s.noteOvertaking(ownerlessPod(bulk), false)
		s.checkPriority()
	},
	"a pod that we moved has waited for more than two boots": func(s *scene) {
		s.evictAndWait()
		s.checkLosses()
	},
	"allowed: that wait, during a fault": func(s *scene) {
		s.evictAndWait()
		s.excuseWaits(0)
		s.checkLosses()
	},
	"launches were paused with no fault and no bad configuration": func(s *scene) {
		s.isCalm = true
		pool := &karpv1.NodePool{}
		pool.StatusConditions().SetFalse(v1alpha2.ConditionLaunchesAllowed, "WastedPurchases", "")
		s.observe(apiserver.Change{After: pool})
	},
	"a cheaper plan was allowed and available":                      func(s *scene) { s.buy("CLOUDNATIVE-4xCPU-8GB", "STARTER-4xCPU-16GB") },
	"allowed: a plan that is cheaper with its disk and its address": func(s *scene) { s.buy("STARTER-4xCPU-8GB", "CLOUDNATIVE-2xCPU-4GB") },
	"allowed: a plan in place of one whose create request has failed": func(s *scene) {
		s.noteFailedCreates([]upcloudtest.Call{{At: time.Now(), Plan: "STARTER-4xCPU-16GB", Status: http.StatusConflict}})
		s.buy("CLOUDNATIVE-4xCPU-8GB", "STARTER-4xCPU-16GB")
	},
	"a GPU was bought that nobody asked for": func(s *scene) { s.buy("GPU-8xCPU-64GB-1xL4") },
}

func TestEachRuleOfTheCheckerCanFail(t *testing.T) {
	for name, play := range scenes {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)

			play(s)

			if strings.HasPrefix(name, "allowed") {
				assert.Empty(t, s.found)
			} else if assert.Len(t, s.found, 1) {
				assert.Contains(t, s.found[0], name)
			}
		})
	}
}
