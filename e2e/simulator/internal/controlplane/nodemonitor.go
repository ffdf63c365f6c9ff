package controlplane

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

const (
	// gracePeriod is how long a node may go without a heartbeat, as in kube-controller-manager.
	gracePeriod = 50 * time.Second
	// monitorPeriod is the interval at which Kubernetes looks at nodes, and so the delay of what it does then.
	monitorPeriod = 5 * time.Second
	// reactionTime is the delay of what it does at once.
	reactionTime = 20 * time.Millisecond
)

// nodeMonitor does the work of Kubernetes' node lifecycle controller, with no limit on the rate of evictions.
// That controller polls ten times a second, which would be much of a simulation's work.
type nodeMonitor struct {
	api *apiserver.Server
	// silences holds a timer for each node, which fires when the grace period has passed since its last heartbeat.
	silences map[string]*time.Timer
}

func startNodeMonitor(api *apiserver.Server) {
	api.Observe(nodeMonitor{api, map[string]*time.Timer{}}.observe)
}

func (m nodeMonitor) observe(change apiserver.Change) {
	switch object := change.After.(type) {
	case *coordinationv1.Lease:
		if silence := m.silences[object.Name]; silence != nil {
			silence.Reset(gracePeriod)
		}
	case *corev1.Node:
		m.observeNode(change, object)
	case nil:
		if node, isNode := change.Before.(*corev1.Node); isNode {
			m.silences[node.Name].Stop()
			delete(m.silences, node.Name)
		}
	}
}

func (m nodeMonitor) observeNode(change apiserver.Change, node *corev1.Node) {
	before, existed := change.Before.(*corev1.Node)
	if !existed {
		m.silences[node.Name] = time.AfterFunc(gracePeriod, func() { apiserver.Edit(m.api, NodeControllers, node, markUnknown) })
	} else if readiness(before) == readiness(node) && before.Spec.Unschedulable == node.Spec.Unschedulable {
		return
	}
	time.AfterFunc(reactionTime, func() { m.setTaints(node, corev1.TaintEffectNoSchedule) })
	time.AfterFunc(monitorPeriod, func() {
		m.setTaints(node, corev1.TaintEffectNoExecute)
		m.markPodsNotReady(node.Name)
	})
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	if ready == nil {
		return corev1.ConditionUnknown
	}
	return ready.Status
}

func markUnknown(node *corev1.Node) {
	if i, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready != nil && ready.Status != corev1.ConditionUnknown {
		node.Status.Conditions[i] = corev1.NodeCondition{
			Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.",
			LastHeartbeatTime: ready.LastHeartbeatTime, LastTransitionTime: apiserver.Now(),
		}
	}
}

func (m nodeMonitor) setTaints(node *corev1.Node, effect corev1.TaintEffect) {
	apiserver.Edit(m.api, NodeControllers, node, func(node *corev1.Node) {
		setTaint(node, corev1.TaintNodeNotReady, effect, readiness(node) == corev1.ConditionFalse)
		setTaint(node, corev1.TaintNodeUnreachable, effect, readiness(node) == corev1.ConditionUnknown)
		setTaint(node, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)
	})
}

func setTaint(node *corev1.Node, key string, effect corev1.TaintEffect, wanted bool) {
	isIt := func(taint corev1.Taint) bool { return taint.Key == key && taint.Effect == effect }
	if !wanted {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isIt)
	} else if !slices.ContainsFunc(node.Spec.Taints, isIt) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: new(apiserver.Now())})
	}
}

func (m nodeMonitor) markPodsNotReady(nodeName string) {
	node := apiserver.Get[*corev1.Node](m.api, "", nodeName)
	if node == nil || readiness(node) == corev1.ConditionTrue {
		return
	}
	for _, pod := range apiserver.List[*corev1.Pod](m.api) {
		if pod.Spec.NodeName == nodeName && podutil.IsPodReady(pod) {
			apiserver.Edit(m.api, NodeControllers, pod, func(pod *corev1.Pod) {
				apiserver.SetPodCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse})
			})
		}
	}
}
