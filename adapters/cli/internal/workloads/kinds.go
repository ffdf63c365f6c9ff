package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// podSet is the pods that an object makes from one template.
type podSet struct {
	// template has the fields of a PodTemplateSpec.
	template fields
	replicas int
	// most is the replicas at which the object's own autoscaling stops. It is 0 without that.
	most int
	// each is the pods of one replica. It is 1 if it is not set.
	each *int
}

// kinds holds the pods that each kind makes, from its spec.
var kinds = map[string]func(spec fields) []podSet{
	"ReplicationController":      replicated,
	"Deployment.apps":            replicated,
	"ReplicaSet.apps":            replicated,
	"StatefulSet.apps":           replicated,
	"DaemonSet.apps":             replicated,
	"Rollout.argoproj.io":        replicated,
	"CloneSet.apps.kruise.io":    replicated,
	"StatefulSet.apps.kruise.io": replicated,
	"Job.batch":                  func(spec fields) []podSet { return jobs(spec, 1, 0) },
	"CronJob.batch":              func(spec fields) []podSet { return jobs(spec.at("jobTemplate.spec"), 1, 0) },
	"ScaledJob.keda.sh": func(spec fields) []podSet {
		return jobs(spec.at("jobTargetRef"), spec.count("minReplicaCount", 0), spec.count("maxReplicaCount", kedaMaxReplicas))
	},
	"JobSet.jobset.x-k8s.io":                   jobSet,
	"LeaderWorkerSet.leaderworkerset.x-k8s.io": leadersAndWorkers,
	"RayCluster.ray.io":                        ray,
	"RayJob.ray.io":                            func(spec fields) []podSet { return ray(spec.at("rayClusterSpec")) },
	"RayService.ray.io":                        func(spec fields) []podSet { return ray(spec.at("rayClusterConfig")) },
	"Cluster.postgresql.cnpg.io":               postgres,
	"Prometheus.monitoring.coreos.com":         monitoring("prometheus"),
	"PrometheusAgent.monitoring.coreos.com":    monitoring("prometheus"),
	"Alertmanager.monitoring.coreos.com":       monitoring("alertmanager"),
	"ThanosRuler.monitoring.coreos.com":        monitoring("thanos-ruler"),
}

// kedaMaxReplicas is KEDA's default.
const kedaMaxReplicas = 100

func replicated(spec fields) []podSet {
	return []podSet{{template: spec.at("template"), replicas: spec.count("replicas", 1)}}
}

func jobs(job fields, replicas, most int) []podSet {
	atOnce := min(job.count("parallelism", 1), job.bound("completions", math.MaxInt32))
	return []podSet{{template: job.at("template"), replicas: replicas, most: most, each: &atOnce}}
}

func jobSet(spec fields) (all []podSet) {
	for _, job := range spec.each("replicatedJobs") {
		all = append(all, jobs(job.at("template.spec"), job.count("replicas", 1), 0)...)
	}
	return all
}

func leadersAndWorkers(spec fields) []podSet {
	group := spec.at("leaderWorkerTemplate")
	leader := group.at("leaderTemplate")
	if leader.values == nil {
		leader = group.at("workerTemplate")
	}
	replicas := spec.count("replicas", 1)
	workers := max(0, group.count("size", 1)-1)
	return []podSet{{template: leader, replicas: replicas}, {template: group.at("workerTemplate"), replicas: replicas, each: &workers}}
}

// ray returns nothing for a RayJob that uses an existing cluster.
func ray(spec fields) []podSet {
	if spec.values == nil {
		return nil
	}
	all := []podSet{{template: spec.at("headGroupSpec.template"), replicas: 1}}
	for _, group := range spec.each("workerGroupSpecs") {
		replicas := min(max(group.count("replicas", 0), group.count("minReplicas", 0)), group.bound("maxReplicas", math.MaxInt32))
		workers := podSet{template: group.at("template"), replicas: replicas, each: new(group.count("numOfHosts", 1))}
		if spec.get("enableInTreeAutoscaling") == true {
			workers.most = group.count("maxReplicas", MaxPods+1)
		}
		if group.get("suspend") != true {
			all = append(all, workers)
		}
	}
	return all
}

type object = map[string]any

// templateOf builds the pod template that an operator would make from the fields of its own kind.
func templateOf(spec fields, labels, podSpec object) fields {
	maps.DeleteFunc(podSpec, func(_ string, value any) bool { return value == nil })
	return fields{values: object{"metadata": object{"labels": labels}, "spec": podSpec}, path: spec.path, invalid: spec.invalid}
}

func postgres(spec fields) []podSet {
	labels := object{"cnpg.io/cluster": spec.name}
	affinity := object{"nodeAffinity": spec.get("affinity.nodeAffinity")}
	if spec.text("affinity.podAntiAffinityType") == "required" && spec.get("affinity.enablePodAntiAffinity") != false {
		affinity["podAntiAffinity"] = object{"requiredDuringSchedulingIgnoredDuringExecution": []any{object{
			"topologyKey": cmp.Or(spec.text("affinity.topologyKey"), corev1.LabelHostname), "labelSelector": object{"matchLabels": labels},
		}}}
	}
	return []podSet{{replicas: spec.count("instances", 1), template: templateOf(spec, labels, object{
		"containers": []any{object{"name": "postgres", "resources": spec.get("resources")}}, "affinity": affinity,
		"nodeSelector": spec.get("affinity.nodeSelector"), "tolerations": spec.get("affinity.tolerations"), "topologySpreadConstraints": spec.get("topologySpreadConstraints"),
	})}}
}

// monitoring reads the kinds of the Prometheus operator. An entry of containers with the main container's name overrides its fields.
func monitoring(app string) func(fields) []podSet {
	return func(spec fields) []podSet {
		labels := object{"app.kubernetes.io/name": app, "app.kubernetes.io/instance": spec.name, app: spec.name}
		maps.Insert(labels, maps.All(spec.at("podMetadata.labels").values))
		main := object{"name": app, "resources": spec.get("resources")}
		containers := []any{main}
		if sidecar := spec.get("thanos.resources"); sidecar != nil {
			containers = append(containers, object{"name": "thanos-sidecar", "resources": sidecar})
		}
		for _, container := range spec.each("containers") {
			if container.text("name") == app {
				maps.Copy(main, container.values)
			} else {
				containers = append(containers, container.values)
			}
		}
		podSpec := object{"containers": containers}
		for _, key := range []string{"initContainers", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints"} {
			podSpec[key] = spec.get(key)
		}
		return []podSet{{template: templateOf(spec, labels, podSpec), replicas: spec.count("replicas", 1), each: new(spec.count("shards", 1))}}
	}
}

var rareHooks = regexp.MustCompile(`^((test[a-z-]*|(pre|post)-(delete|rollback))[, ]*)+$`)

// finiteKinds run to completion.
var finiteKinds = []string{"Job", "JobSet", "RayJob"}

// hasEnded is true for an object that has finished, is suspended, is being deleted, or runs only at a Helm test, rollback or deletion.
func hasEnded(doc manifest.Document) bool {
	f := fieldsOf(doc)
	isFinal := func(state string) bool {
		return slices.Contains([]string{"Succeeded", "Failed", "Complete", "Completed"}, state)
	}
	finished := f.text("status.completionTime") != "" || isFinal(f.text("status.jobDeploymentStatus")) ||
		slices.ContainsFunc(f.each("status.conditions"), func(c fields) bool { return isFinal(c.text("type")) && c.text("status") == "True" })
	annotations := doc.GetAnnotations()
	return finished && slices.Contains(finiteKinds, doc.GetKind()) || doc.GetKind() == podKind && isFinal(f.text("status.phase")) ||
		f.get("spec.suspend") == true || f.get("metadata.deletionTimestamp") != nil ||
		rareHooks.MatchString(annotations["helm.sh/hook"]) || annotations["cnpg.io/hibernation"] == "on"
}

// withoutPods holds the API groups and kinds, besides Kubernetes' own, that neither make nor scale pods.
var withoutPods = sets.New(
	"apiextensions.k8s.io", "apiregistration.k8s.io", "gateway.networking.k8s.io", "snapshot.storage.k8s.io",
	"monitoring.coreos.com", "cert-manager.io", "acme.cert-manager.io", "external-secrets.io", "bitnami.com", "secrets-store.csi.x-k8s.io",
	"cilium.io", "networking.istio.io", "security.istio.io", "traefik.io", "kyverno.io",
	"source.toolkit.fluxcd.io", "notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io",
	"TriggerAuthentication.keda.sh", "ClusterTriggerAuthentication.keda.sh", "AppProject.argoproj.io", "AnalysisTemplate.argoproj.io",
	"Backup.postgresql.cnpg.io", "ScheduledBackup.postgresql.cnpg.io", "Database.postgresql.cnpg.io",
	"NodePool.karpenter.sh", "NodeClaim.karpenter.sh", v1alpha2.Group,
)

// checkUncounted warns of an object that is not counted, unless it is known to make no pods. A miswritten workload is an error.
func checkUncounted(doc manifest.Document) (_ manifest.Problem, found bool) {
	kind := doc.GroupVersionKind()
	warn := func(message, fix string) (manifest.Problem, bool) {
		return doc.Problem(manifest.Warning, "kind", message, fix), true
	}
	switch {
	case kind.Kind == "NodeOverlay":
		return warn("it is not applied, so the controller may choose other plans", "leave it out")
	case withoutPods.HasAny(kind.Group, kind.GroupKind().String()) || isBuiltIn(kind):
		return manifest.Problem{}, false
	case kind.Kind == "" && doc.Object["metadata"] == nil && doc.Object["spec"] == nil:
		return manifest.Problem{}, false // Helm values, or another tool's settings.
	case doc.Object["spec"] != nil && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, doc.GetAPIVersion()):
		return doc.Problem(manifest.Error, "kind", fmt.Sprintf("%q has no kind %q", doc.GetAPIVersion(), kind.Kind), "correct the kind and apiVersion"), true
	case kind.Kind == "" || kind.Group == "" || scheme.Scheme.IsGroupRegistered(kind.Group):
		return warn(fmt.Sprintf("its pods are not counted, because %q has no kind %q", doc.GetAPIVersion(), kind.Kind), "correct the kind and apiVersion")
	default:
		return warn("it may make or scale pods, and those are not counted", "if it does, pass its pods or workloads too, as `kubectl get` prints them")
	}
}

// isBuiltIn is false for the workloads of API groups that Kubernetes has removed.
func isBuiltIn(kind schema.GroupVersionKind) bool {
	return kind.Group != "extensions" && scheme.Scheme.Recognizes(kind)
}
