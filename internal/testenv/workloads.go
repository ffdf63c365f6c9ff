package testenv

import (
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Deployment is a Deployment with one revision, whose pods have the label app=name.
type Deployment struct {
	*appsv1.Deployment

	ReplicaSet *appsv1.ReplicaSet
	// Pods are Ready, and have been for an hour.
	Pods []*corev1.Pod
}

// NewDeployment returns a Deployment with a pod of 100 millicores on each of the nodes.
func NewDeployment(name string, nodes ...string) *Deployment {
	replicas := new(int32(len(nodes))) //nolint:gosec // The count is small.
	d := &Deployment{Deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: name, UID: types.UID(name)},
		Spec:       appsv1.DeploymentSpec{Replicas: replicas},
	}}
	d.ReplicaSet = &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name + "-abc", UID: d.UID + "-abc", OwnerReferences: OwnedBy("Deployment", name)},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(*replicas), Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name, appsv1.DefaultDeploymentUniqueLabelKey: "abc"}},
			Spec:       PendingPod("", "cpu=100m").Spec,
		}},
	}
	for _, node := range nodes {
		d.AddPod(node, time.Now().Add(-time.Hour))
	}
	return d
}

// AddPod adds a pod that was created at some time, and was Ready at once.
func (d *Deployment) AddPod(node string, created time.Time) *corev1.Pod {
	pod := ReadyPod(fmt.Sprint(d.ReplicaSet.Name, "-", len(d.Pods)), node, created)
	pod.GenerateName = d.ReplicaSet.Name + "-"
	pod.Labels = maps.Clone(d.ReplicaSet.Spec.Template.Labels)
	pod.OwnerReferences = OwnedBy("ReplicaSet", d.ReplicaSet.Name)
	d.Pods = append(d.Pods, pod)
	return pod
}

// Objects returns the Deployment, its ReplicaSet and its pods.
func (d *Deployment) Objects() []client.Object {
	objects := []client.Object{d.Deployment, d.ReplicaSet}
	for _, pod := range d.Pods {
		objects = append(objects, pod)
	}
	return objects
}

// ReadyPod returns a pod of 100 millicores with no owner, which was Ready as soon as it was created.
func ReadyPod(name, node string, created time.Time) *corev1.Pod {
	pod := RunningPod(name, node, "cpu=100m")
	pod.CreationTimestamp = metav1.NewTime(created)
	pod.Status.StartTime = &pod.CreationTimestamp
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp}}
	return pod
}

// OwnedBy returns the reference to a controller of the group apps, whose UID is its name.
func OwnedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

// JobPod returns a running pod that runs to completion.
func JobPod(name, node string) *corev1.Pod {
	pod := RunningPod(name, node, "cpu=100m")
	pod.OwnerReferences = OwnedBy("Job", name)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return pod
}

// LocalVolume returns a volume on the node's own disk, which is bound to the claim "data".
func LocalVolume(node string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "disk"},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			ClaimRef:               &corev1.ObjectReference{Namespace: corev1.NamespaceDefault, Name: "data"},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
}

// Mount gives the pod the volume of a claim, and returns that claim.
func Mount(pod *corev1.Pod, claim, volume string, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: claim, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume, AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
	}
}
