package scenarios

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	uks "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

const oldPlan = "CLOUDNATIVE-2xCPU-4GB"

// oldClass is a NodeClass as used with the upcloud-tools provider, with fields that it ignores.
func oldClass(diskGB int) string {
	return fmt.Sprintf(`{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass, metadata: {name: default, finalizers: [upcloud.com/nodeclass-finalizer]},
		spec: {zone: de-fra1, plan: %s, storage: {size: %d, tier: maxiops}, kubeletArgs: [{key: v, value: "2"}], antiAffinity: false}}`, oldPlan, diskGB)
}

// createPreviousProviderNode creates one running node as that provider leaves it:
// no NodeClaim UID on the server, no label on the disk, no image ID.
func (c *cluster) createPreviousProviderNode(name, annotations string) {
	ctx := c.t.Context()
	api := kubernetes.NewForConfigOrDie(c.Admin)
	nodeName := fmt.Sprintf("karpenter-%016x", len(c.bought()))
	labels := `{karpenter.sh/nodepool: default, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: ` + oldPlan + `,
		topology.kubernetes.io/zone: fi-hel2, karpenter.k8s.upcloud/upcloudnodeclass: default, karpenter.k8s.upcloud/instance-family: CLOUDNATIVE,
		karpenter.k8s.upcloud/instance-cpu: "2", karpenter.k8s.upcloud/instance-memory: "4096", karpenter.k8s.upcloud/instance-storage-size: "0"}`
	c.apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, finalizers: [karpenter.sh/termination], labels: %s, annotations: {%s}},
		spec: {nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}, requirements: [%s]}}`, name, labels, annotations, plansIn(oldPlan)))
	claim := c.claim(name)

	credential, err := bootstrap.NewCredentials(join.Token, api, c.Admin).Issue(ctx, server.Claim{Name: claim.Name, UID: string(claim.UID)})
	c.must(err)
	spec := testenv.Spec(server.Claim{})
	spec.Hostname = nodeName
	spec.DiskLabels = nil
	spec.Disk = plan.Disk{SizeGB: 20, Tier: plan.MaxIOPS}
	spec.Labels = server.Labels{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.ClusterID, "capu_cluster_name": "sandbox", "capu_generated_name": nodeName}
	spec.UserData, err = cloudinit.Renderer{}.Render(join.Node{
		Name: nodeName, ControlPlane: uks.ControlPlane{Endpoint: c.Admin.Host, CA: string(c.Admin.CAData)}, Credential: credential, Network: c.Cloud.Cluster().CIDR,
		Labels:  claim.Labels,
		Kubelet: nodeclass.Kubelet{Capacity: capacity.Defaults(plan.Plan{Cores: 2, MemoryMiB: 4096}, 0), ClusterDNS: []netip.Addr{netip.MustParseAddr("10.96.0.10")}},
	})
	c.must(err)
	made, err := testenv.ClientOf(c.t, c.Cloud).CreateServer(ctx, spec)
	c.must(err)

	node := &corev1.Node{}
	c.await("the old node to join", func() bool {
		c.approveAll(api)
		return c.Client.Get(ctx, client.ObjectKey{Name: nodeName}, node) == nil && node.Spec.ProviderID != ""
	})
	c.patch(node, `{"metadata":{"finalizers":["karpenter.sh/termination"],"labels":{"karpenter.sh/registered":"true","karpenter.sh/initialized":"true"}}}`)
	claim.Status = karpv1.NodeClaimStatus{ProviderID: made.ID.ProviderID(), NodeName: nodeName, Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable}
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		claim.StatusConditions().SetTrue(condition)
	}
	if name == "drifted" {
		claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "NodeClassDrifted", "")
	}
	c.must(c.Client.Status().Update(ctx, claim))
}

func (c *cluster) approveAll(api kubernetes.Interface) {
	requests, err := api.CertificatesV1().CertificateSigningRequests().List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	for _, request := range requests.Items {
		if len(request.Status.Conditions) == 0 {
			request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
			_, _ = api.CertificatesV1().CertificateSigningRequests().UpdateApproval(c.t.Context(), request.Name, &request, metav1.UpdateOptions{}) // Or at the next poll.
		}
	}
}

func (c *cluster) claim(name string) *karpv1.NodeClaim {
	c.t.Helper()
	claim := &karpv1.NodeClaim{}
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: name}, claim))
	return claim
}

func TestAnotherProvidersNodesAreTakenOverAndNoneIsReplaced(t *testing.T) {
	long(t)
	c := start(t, setup{noController: true, env: []string{"UPCLOUD_ORPHAN_GRACE=5s", "UPCLOUD_TEMPLATE_UUID=" + upcloudtest.TemplateID}})
	c.apply(oldClass(20))
	c.applyPool(pool{requirements: plansIn(oldPlan, "CLOUDNATIVE-4xCPU-8GB"), spec: "disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 50m, budgets: [{nodes: 100%}]}"})
	const v2 = v1alpha2.AnnotationHash + ": '0123456789abcdef', " + v1alpha2.AnnotationHashVersion + ": v2"
	for name, annotations := range map[string]string{"v2": v2, "sha": v1alpha2.AnnotationHash + ": " + strings.Repeat("ab", 32), "bare": ""} {
		c.createPreviousProviderNode(name, annotations)
	}
	c.create(testbed.Apart(testbed.Deployment("web", 3, "cpu=500m")))
	c.awaitRunning("web", 3)
	// These two are already being removed before they can be taken over.
	c.createPreviousProviderNode("drifted", v2)
	c.createPreviousProviderNode("deleted", v2)
	c.must(c.Client.Delete(t.Context(), c.claim("deleted")))
	volume := c.Cloud.AddVolume("pvc-data", 10)
	c.must(c.Cloud.Attach(volume, c.Cloud.Servers()[4].UUID))

	c.startController()

	c.awaitLedger(upcloudtest.DiskDeleted, 2)
	assert.Contains(t, c.awaitEvent("SettingsNowApply").Message, "kubeletArgs")
	c.awaitDisruptionRounds(3)
	assert.Len(t, c.bought(), 5)
	assert.Len(t, c.Cloud.Servers(), 3)
	assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
	assert.InDelta(t, c.Cloud.Servers()[0].Created.Unix(), paidFrom(c, c.Cloud.Servers()[0].Hostname).Unix(), 1)

	c.apply(oldClass(40))
	c.awaitLedger(upcloudtest.DiskDeleted, 5)
	c.awaitRunning("web", 3)
	for _, storage := range c.Cloud.Storages() {
		assert.True(t, storage.UUID == volume || storage.SizeGB == 40, "%s is left", storage.Title)
	}
}

func paidFrom(c *cluster, nodeName string) (from time.Time) {
	for _, claim := range c.claims() {
		if claim.Status.NodeName == nodeName {
			from, _ = time.Parse(time.RFC3339, claim.Annotations[v1alpha2.AnnotationPaidFrom])
		}
	}
	return from
}
