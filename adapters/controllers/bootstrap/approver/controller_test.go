package approver

import (
	"context"
	"crypto/ed25519"
	"crypto/x509/pkix"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

func TestApprover(t *testing.T) {
	const nodeUser = "system:node:default-x7k2p-3f9a1c2e"
	type csr = certificatesv1.CertificateSigningRequest
	pem := func(name, group string, dnsNames ...string) []byte {
		request, err := cert.MakeCSR(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &pkix.Name{CommonName: name, Organization: []string{group}}, dnsNames, nil)
		require.NoError(t, err)
		return request
	}
	for name, c := range map[string]struct {
		edit func(*csr, *karpv1.NodeClaim)
		want certificatesv1.RequestConditionType
	}{
		"its own name":      {func(*csr, *karpv1.NodeClaim) {}, "Approved"},
		"another name":      {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.Request = pem("system:node:other", "system:nodes") }, "Denied"},
		"another group":     {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.Request = pem(nodeUser, "system:masters") }, "Denied"},
		"alternative names": {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.Request = pem(nodeUser, "system:nodes", "kubernetes") }, "Denied"},
		"another signer":    {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName }, "Denied"},
		"for serving": {func(r *csr, _ *karpv1.NodeClaim) {
			r.Spec.Usages = append(r.Spec.Usages, certificatesv1.UsageServerAuth)
		}, "Denied"},
		"not a request":               {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.Request = []byte("x") }, "Denied"},
		"another node's token":        {func(r *csr, _ *karpv1.NodeClaim) { r.Spec.Username = "system:bootstrap:zzzzzz" }, "Denied"},
		"a registered NodeClaim":      {func(_ *csr, c *karpv1.NodeClaim) { c.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered) }, "Denied"},
		"no launch attempt":           {func(_ *csr, c *karpv1.NodeClaim) { c.Annotations = nil }, "Denied"},
		"a dot in the NodeClaim name": {func(_ *csr, c *karpv1.NodeClaim) { c.Name = "default.x7k2p" }, "Approved"},
		"a node group's token": {func(r *csr, _ *karpv1.NodeClaim) {
			r.Spec.Username = "system:bootstrap:zzzzzz"
			r.Spec.Groups = nil
		}, ""},
		"the node's first certificate": {func(r *csr, c *karpv1.NodeClaim) {
			r.Spec.Username = nodeUser
			r.Spec.Groups = []string{"system:nodes"}
			c.Annotations[v1alpha2.AnnotationLaunchAttempt] = `{"began":"2026-01-01T00:00:00Z"}`
		}, "Approved"},
	} {
		claim := &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "default-x7k2p", UID: "3f9a1c2e-0", Annotations: map[string]string{
				v1alpha2.AnnotationLaunchAttempt: `{"began":"2026-01-01T00:00:00Z","tokenID":"abcdef"}`,
			}},
			Spec: karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind}},
		}
		request := &csr{
			ObjectMeta: metav1.ObjectMeta{Name: "request"},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Username: "system:bootstrap:abcdef", Groups: []string{bootstrap.TokenGroup}, Request: pem(nodeUser, "system:nodes"),
				SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
			},
		}
		c.edit(request, claim)
		live := claimsOf(claim)
		assert.Equal(t, c.want, decisionOn(t, request, live, live), name)
		assert.Equal(t, c.want, decisionOn(t, request, claimsOf(), live), "%s, with a cache that is far behind", name)
		if name == "its own name" {
			assert.Equal(t, c.want, decisionOn(t, request, claimsOf(), unlistable{live}), "a normal request must not list NodeClaims")
		}
	}
}

type unlistable struct{ client.Reader }

func (unlistable) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return assert.AnError
}

func claimsOf(claims ...client.Object) client.Reader {
	return fake.NewClientBuilder().WithObjects(claims...).WithIndex(&karpv1.NodeClaim{}, requesterIndex, requesters).Build()
}

func decisionOn(t *testing.T, request *certificatesv1.CertificateSigningRequest, cached, live client.Reader) (decision certificatesv1.RequestConditionType) {
	t.Helper()
	api := kubefake.NewClientset(request)
	_, err := NewController(cached, live, api).Reconcile(t.Context(), request.DeepCopy())
	require.NoError(t, err)
	stored, err := api.CertificatesV1().CertificateSigningRequests().Get(t.Context(), request.Name, metav1.GetOptions{})
	require.NoError(t, err)
	for _, condition := range stored.Status.Conditions {
		decision += condition.Type
	}
	return decision
}
