package coretest

import (
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// LargePlan has 16 cores and 64 GB.
const LargePlan = "CLOUDNATIVE-16xCPU-64GB"

// AddReplicas stores running pods of one ReplicaSet on a node. They have the label app=name.
func (e *Environment) AddReplicas(name, node string, count int, requests ...string) (pods []*corev1.Pod) {
	e.t.Helper()
	for i := range count {
		pod := testenv.RunningPod(fmt.Sprint(name, "-", node, "-", i), node, requests...)
		pod.Labels = map[string]string{"app": name}
		pod.OwnerReferences = testenv.OwnedBy("ReplicaSet", name)
		e.Create(pod)
		pods = append(pods, pod)
	}
	return pods
}

// AddOversizedNode adds a large node whose pods would cost much less on several small ones.
func (e *Environment) AddOversizedNode(name string, age time.Duration) *karpv1.NodeClaim {
	e.t.Helper()
	claim := e.AddNode(name, LargePlan, age)
	e.AddReplicas("web", name, 4, "cpu=3", "memory=4Gi")
	return claim
}

// BlockEvictions stores a PodDisruptionBudget that allows no eviction of the pods with the label app=name.
func (e *Environment) BlockEvictions(name string) {
	e.t.Helper()
	e.Create(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}},
	})
}

type accounts struct {
	ports.Accounts
	env *Environment
}

func (a accounts) TokenRefused() bool { return a.env.RefusesToken }

// Accounts is the simulated account, whose token is refused while RefusesToken is set.
func (e *Environment) Accounts() ports.Accounts { return accounts{e.API, e} }

// CircuitBreaker returns one that RefusesToken trips.
func (e *Environment) CircuitBreaker() *disruption.CircuitBreaker {
	return disruption.NewCircuitBreaker(e.Accounts(), kube.NewHealth(e.Client, repair.Toleration(time.Hour)), e.Recorder)
}

// Drift gives the NodeClaim the condition Drifted.
func (e *Environment) Drift(claim *karpv1.NodeClaim) {
	e.t.Helper()
	claim.StatusConditions(status.WithClock(e.Clock)).SetTrue(karpv1.ConditionTypeDrifted)
	e.Update(claim)
}
