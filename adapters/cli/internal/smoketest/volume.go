package smoketest

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	csiDriver = "storage.csi.upcloud.com"
	// VolumeGB is the size of the test's volume.
	VolumeGB   = 1
	volumeTier = plan.MaxIOPS
	// volumeTimeout is shorter than the time in which the Node would be given up.
	volumeTimeout = 4 * time.Minute
)

// volume is a claim, with a StorageClass of its own. UKS's classes keep a volume, and its bill, after the claim is deleted.
type volume struct {
	class *storagev1.StorageClass
	claim *corev1.PersistentVolumeClaim
	// persistentVolumes holds the UUID of the storage of each PersistentVolume that was seen, by name.
	persistentVolumes map[string]server.DiskID
}

func newVolume(namespace, name string) volume {
	return volume{
		class: &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: csiDriver, Parameters: map[string]string{"tier": string(volumeTier)},
			ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete),
		},
		claim: &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(VolumeGB<<30, resource.BinarySI)}},
		}},
		persistentVolumes: map[string]server.DiskID{},
	}
}

// Price is what the server and the volume cost together.
func (t *Test) Price() pricing.Rate {
	return t.Offer.Price + VolumeGB*t.Prices.Snapshot().PriceList.Value.Prices.StoragePerGB[volumeTier]
}

func (t *Test) tryVolume(ctx context.Context) error {
	pod := t.newPod(t.Name()+"-volume", "sleep 900")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: t.volume.claim.Name},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	if err := t.create(ctx, t.volume.class, t.volume.claim, pod); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, volumeTimeout)
	defer cancel()
	t.await(ctx, step{
		phase: "attach a volume", assumption: "the CSI driver can attach a volume to the server", done: t.isRunning(ctx, pod),
		cause: advice.Problem{
			Cause: "no volume was attached in time; the CSI driver's UpCloud sub-account probably cannot see the server", Fix: kube.CloudControllerLacksAccess().Fix,
		},
	})
	return nil
}

// isVolumeGone waits for the CSI driver. Deleting the PersistentVolume ourselves could leave its storage billed.
func (t *Test) isVolumeGone(ctx context.Context) bool {
	var volumes corev1.PersistentVolumeList
	if t.Cluster.List(ctx, &volumes) != nil {
		return false
	}
	gone := true
	for i := range volumes.Items {
		if v := &volumes.Items[i]; v.Spec.StorageClassName == t.Name() && v.Spec.CSI != nil {
			t.volume.persistentVolumes[v.Name] = server.DiskID(v.Spec.CSI.VolumeHandle)
			gone = false
		}
	}
	return gone
}

func (t *Test) isVolumeDeletedInUpCloud(ctx context.Context) bool {
	for _, id := range t.volume.persistentVolumes {
		if _, err := t.UpCloud.GetDisk(ctx, id); !errors.Is(err, fault.NotFound) {
			return false
		}
	}
	return true
}
