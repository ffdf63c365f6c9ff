package scenarios

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func (c *cluster) firstKubelet() *kubelet.Settings {
	c.t.Helper()
	c.awaitClaims(karpv1.ConditionTypeLaunched, 1)
	settings, _, err := c.KubeletSettings(c.t.Context(), c.Cloud.Servers()[0])
	c.must(err)
	return settings
}

func (c *cluster) hasTokens() bool {
	c.t.Helper()
	left, err := c.Leftovers(c.t.Context())
	c.must(err)
	return slices.ContainsFunc(left, func(item string) bool { return strings.HasPrefix(item, "Secret ") })
}

func TestATokenIsValidOnlyForItsOwnNodeAndOnlyOnce(t *testing.T) {
	c := start(t, setup{})
	release := c.Hold(testbed.UserData)
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	settings := c.firstKubelet()
	asToken, err := kubernetes.NewForConfig(settings.Bootstrap())
	require.NoError(t, err)

	_, err = kubelet.RequestCertificate(t.Context(), settings.Bootstrap(), "another-node")
	require.ErrorContains(t, err, "is good for node "+c.Cloud.Servers()[0].Hostname+" only")
	_, err = asToken.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "got %v", err)
	release()

	c.awaitRunning("web", 1)
	c.await("the token to be deleted", func() bool { return !c.hasTokens() })
	c.await("the token to be refused", func() bool {
		_, err := asToken.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
		return apierrors.IsUnauthorized(err)
	})

	config := settings.Config
	assert.Equal(t, c.Cloud.Servers()[0].Address("private").String(), config.Address)
	assert.Equal(t, []string{"10.128.0.10"}, config.ClusterDNS)
	assert.Equal(t, []any{new(false), int32(0), "Webhook"}, []any{config.Authentication.Anonymous.Enabled, config.ReadOnlyPort, string(config.Authorization.Mode)})
}

func TestNodesJoinByCertificateWhereTokensDoNotWork(t *testing.T) {
	c := start(t, setup{Options: sandbox.Options{NoBootstrapTokens: true}})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Deployment("web", 1, "cpu=500m"))

	c.awaitRunning("web", 1)

	credential := c.firstKubelet().Bootstrap()
	assert.Empty(t, credential.BearerToken)
	block, _ := pem.Decode(credential.CertData)
	require.NotNil(t, block)
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	assert.Equal(t, "system:node:"+c.Cloud.Servers()[0].Hostname, certificate.Subject.CommonName)
	assert.LessOrEqual(t, certificate.NotAfter.Sub(certificate.NotBefore), 25*time.Minute, "20 minutes, and 5 that the signer backdates")
	assert.False(t, c.hasTokens(), "the self-test's token is deleted")
}
