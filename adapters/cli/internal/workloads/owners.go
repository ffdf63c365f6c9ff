package workloads

import (
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
)

// isCountedByOwner is true for the ReplicaSet and the pods that kubectl lists together with their Deployment.
func (r *reader) isCountedByOwner(doc manifest.Document) bool {
	kind, name := ownerOf(doc)
	has := func(kind, name string) bool {
		owner, given := r.workloads[nameOf(kind, doc.GetNamespace(), name)]
		// The Jobs of a suspended CronJob run on.
		return given && (kind != "CronJob" || !hasEnded(owner))
	}
	if has(kind, name) && nameOf(kind, "", name) != nameOf(doc.GetKind(), "", doc.GetName()) {
		return true
	}
	for parent, hashLabel := range map[string]string{"Deployment": appsv1.DefaultDeploymentUniqueLabelKey, "Rollout": "rollouts-pod-template-hash"} {
		if parentName, hashed := strings.CutSuffix(name, "-"+doc.GetLabels()[hashLabel]); hashed && has(parent, parentName) {
			return true
		}
	}
	return false
}

// ownerOf returns the object's controller, or empty strings.
func ownerOf(doc manifest.Document) (kind, name string) {
	if owner := metav1.GetControllerOf(&doc); owner != nil {
		return owner.Kind, owner.Name
	}
	return "", ""
}

// statefulSetPrefixes are how the Prometheus operator names the StatefulSet of each kind.
var statefulSetPrefixes = map[string]string{"Prometheus": "prometheus-", "PrometheusAgent": "prom-agent-", "Alertmanager": "alertmanager-", "ThanosRuler": "thanos-ruler-"}

// dropOperatorsWithWorkloads prefers the operator's own StatefulSet or pods, which have its sidecars too.
func (r *reader) dropOperatorsWithWorkloads() {
	given := sets.KeySet(r.workloads)
	for _, doc := range r.workloads {
		kind, name := ownerOf(doc)
		given.Insert(nameOf(kind, doc.GetNamespace(), name))
	}
	maps.DeleteFunc(r.workloads, func(_ string, doc manifest.Document) bool {
		prefix, isOperators := statefulSetPrefixes[doc.GetKind()]
		return isOperators && given.Has(nameOf("StatefulSet", doc.GetNamespace(), prefix+doc.GetName()))
	})
}

// addPod counts a pod whose controller is not in the input. The first pod of a DaemonSet stands for that DaemonSet.
func (r *reader) addPod(name string, doc manifest.Document) error {
	kind, ownerName := ownerOf(doc)
	if kind != "" {
		name = nameOf(kind, doc.GetNamespace(), ownerName)
	}
	// A static pod belongs to its Node.
	if kind == "Node" || r.daemonSets.Has(name) {
		return nil
	}
	template, err := r.decode(doc, fieldsOf(doc))
	if err != nil {
		return err
	}
	if kind != daemonSetKind {
		return r.addPods(name, doc, template, 1)
	}
	// Kubernetes has replaced the DaemonSet's own node affinity by the name of one node.
	template.Spec.Affinity = nil
	r.addDaemonSet(name, template)
	if len(r.nodesWithPodsOf(name)) < len(r.nodesWithPodsOf("")) {
		r.note(daemonSetPodsNote, name)
	}
	return nil
}

// nodesWithPodsOf returns the nodes of a controller's pods, or of all pods if owner is empty.
func (r *reader) nodesWithPodsOf(owner string) sets.Set[string] {
	if r.nodesByOwner != nil {
		return r.nodesByOwner[owner]
	}
	r.nodesByOwner = map[string]sets.Set[string]{}
	for _, doc := range r.workloads {
		kind, name := ownerOf(doc)
		if node := fieldsOf(doc).text("spec.nodeName"); node != "" {
			addTo(r.nodesByOwner, nameOf(kind, doc.GetNamespace(), name), node)
			addTo(r.nodesByOwner, "", node)
		}
	}
	return r.nodesByOwner[owner]
}

func addTo(byKey map[string]sets.Set[string], key, value string) {
	if byKey[key] == nil {
		byKey[key] = sets.New[string]()
	}
	byKey[key].Insert(value)
}
