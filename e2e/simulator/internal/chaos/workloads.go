package chaos

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const (
	defaultPool = "default"
	gpuPool     = "gpu"
)

// The Deployments that the checker or the steps know by name.
const (
	bulk       = "bulk"
	urgent     = "urgent"
	backlog    = "backlog"
	impossible = "impossible"
)

// clusterLimitCents is a spend limit, per hour.
const clusterLimitCents = 400

// poolLimitCents is the spend limit of the NodePool "default". For a quarter of the seeds it binds most of the time.
func poolLimitCents(seed uint64) float64 {
	if seed%8 == 1 || seed%8 == 4 {
		return 40
	}
	return 200
}

// fixedManifests keep urgent pods from preempting, so that they depend on the controller for room.
const fixedManifests = `
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000, preemptionPolicy: Never}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: guarded}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: guarded}}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {disruption: {consolidateAfter: 0s}, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}, taints: [{key: gpu, effect: NoSchedule}],
  requirements: [{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [GPU]}]}}}}`

// loopingManifests are a bad configuration. It has its own NodeClass, because an edit of that would end its pause.
const loopingManifests = `
{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: looping}, spec: {}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: looping}, spec: {disruption: {consolidateAfter: 0s}, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: looping}, taints: [{key: looping, effect: NoSchedule}],
  requirements: [], expireAfter: 30s}}}}`

// settings is what an operator edits during a run.
type settings struct {
	paidHour bool
	// spendLimit is an annotation with its comma, or empty.
	spendLimit  string
	cpuLimit    int
	budget      string
	expireAfter string
	// revision drifts every node when it changes.
	revision int
}

func (s settings) manifests() string {
	return fmt.Sprintf(`
{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: default}, spec: {kubeletArgs: [{key: v, value: '%d'}]}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default, annotations: {%s karpenter.k8s.upcloud/paid-hour: '%t'}}, spec: {
  limits: {cpu: %d}, disruption: {consolidateAfter: 0s, budgets: [{nodes: '%s'}]},
  template: {spec: {nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}, requirements: [], expireAfter: %s}}}}`,
		s.revision, s.spendLimit, s.paidHour, s.cpuLimit, s.budget, s.expireAfter)
}

// scalable is a Deployment that the steps scale between two sizes.
type scalable struct {
	*appsv1.Deployment

	least, most int
}

func scalables() []scalable {
	spread := testbed.Deployment("spread", 0, "cpu=400m", "memory=256Mi")
	spread.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: spread.Spec.Selector},
	}
	first := testbed.Deployment(urgent, 0, "cpu=500m", "memory=512Mi")
	first.Spec.Template.Spec.PriorityClassName = urgent
	recreate := testbed.Deployment("recreate", 1, "cpu=200m", "memory=256Mi")
	recreate.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return []scalable{
		{testbed.Apart(testbed.Deployment("web", 0, "cpu=300m", "memory=256Mi")), 0, 10},
		{testbed.Apart(testbed.Deployment("guarded", 2, "cpu=100m")), 2, 4},
		{testbed.Deployment(bulk, 0, "cpu=1500m", "memory=1Gi"), 0, 16},
		{testbed.Deployment("large", 0, "cpu=3", "memory=5Gi"), 0, 6},
		{annotated(testbed.Deployment("slow", 1, "cpu=700m", "memory=1Gi"), kubelet.ReadyAfterAnnotation, "45s"), 1, 3},
		{annotated(testbed.Deployment("solo", 1, "cpu=250m", "memory=512Mi"), kubelet.StopAfterAnnotation, "20s"), 0, 1},
		{annotated(testbed.Deployment("unsafe", 0, "cpu=200m"), safeToEvict, "false"), 0, 2},
		{tolerating(testbed.Deployment("train", 0, "nvidia.com/gpu=1"), gpuPool), 0, 1},
		{spread, 0, 8}, {first, 0, 3}, {recreate, 0, 2},
	}
}

// fixedWorkloads are not scaled at random.
func fixedWorkloads() []client.Object {
	intolerant := testbed.DaemonSet("intolerant", "cpu=50m", "memory=64Mi")
	intolerant.Spec.Template.Spec.Tolerations = nil
	return []client.Object{
		testbed.Database(1), intolerant, testbed.Deployment(impossible, 1, "cpu=500"), testbed.Deployment(backlog, 0, "cpu=600m", "memory=600Mi"),
	}
}

func loopingWorkload() client.Object {
	return tolerating(testbed.InPool(testbed.Deployment(audit.LoopingPool, 1, "cpu=100m"), audit.LoopingPool), audit.LoopingPool)
}

func annotated(d *appsv1.Deployment, key, value string) *appsv1.Deployment {
	metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, key, value)
	return d
}

func tolerating(d *appsv1.Deployment, taint string) *appsv1.Deployment {
	d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: taint, Operator: corev1.TolerationOpExists}}
	return d
}

// ownerlessPod runs until it is deleted.
func ownerlessPod(name string) *corev1.Pod {
	d := testbed.Deployment(name, 1, "cpu=200m")
	d.Labels = d.Spec.Template.Labels
	return &corev1.Pod{ObjectMeta: d.ObjectMeta, Spec: d.Spec.Template.Spec}
}

func job(name string, runFor time.Duration) client.Object {
	return testbed.Job(name, runFor, "cpu=900m", "memory=1Gi")
}

// localVolume is bound, and is on the node's own disk. No pod uses it.
func localVolume(name, node string) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: testbed.Resources("storage=1Gi"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		ClaimRef:               &corev1.ObjectReference{Namespace: corev1.NamespaceDefault, Name: name},
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
		}},
	}}
}

func claimOf(volume *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: volume.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: volume.Name, AccessModes: volume.Spec.AccessModes, Resources: corev1.VolumeResourceRequirements{Requests: volume.Spec.Capacity},
		},
	}
}
