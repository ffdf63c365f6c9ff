package bootstrap

import (
	"context"
	"crypto/rand"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

var webClaim = server.Claim{Name: "web", UID: "12345678-0"}

// apiServer is a cluster that signs every approved request, and in which tokens work unless a test says otherwise.
type apiServer struct {
	*kubefake.Clientset

	// review answers a SelfSubjectAccessReview that is made with the test token.
	review func() (allowed bool, err error)
}

func newCredentials(method join.Method) (*Credentials, *apiServer) {
	api := &apiServer{Clientset: kubefake.NewSimpleClientset(), review: func() (bool, error) { return true, nil }}
	api.PrependReactor("create", "certificatesigningrequests", func(action clienttesting.Action) (bool, runtime.Object, error) {
		request, _ := action.(clienttesting.CreateAction).GetObject().(*certificatesv1.CertificateSigningRequest)
		request.Name = request.GenerateName + rand.Text()
		request.Status.Certificate = []byte("signed")
		return false, nil, nil
	})
	asToken := kubefake.NewSimpleClientset()
	asToken.PrependReactor("create", "selfsubjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
		allowed, err := api.review()
		return true, &authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: allowed}}, err
	})
	credentials := NewCredentials(method, api, nil)
	credentials.selfTest.clientFor = func(secret.Text) (kubernetes.Interface, error) { return asToken, nil }
	return credentials, api
}

func (a *apiServer) secrets(t *testing.T) []corev1.Secret {
	t.Helper()
	list, err := a.CoreV1().Secrets(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

func methodOf(t *testing.T, credentials *Credentials) join.Method {
	t.Helper()
	credential, err := credentials.Issue(t.Context(), webClaim)
	require.NoError(t, err)
	if credential.Certificate != "" {
		return join.Certificate
	}
	return join.Token
}

var errUnauthorized = apierrors.NewUnauthorized("unknown token")

func TestATokenBelongsToItsNodeClaimExpiresAndCanBeRevokedTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		credentials, api := newCredentials(join.Auto)

		credential, err := credentials.Issue(t.Context(), webClaim)

		require.NoError(t, err)
		require.Len(t, api.secrets(t), 1, "the self-test's own token is deleted")
		stored := api.secrets(t)[0]
		assert.Equal(t, stored.StringData["token-id"]+"."+stored.StringData["token-secret"], credential.Token.Reveal())
		assert.Equal(t, TokenGroup, stored.StringData["auth-extra-groups"])
		assert.Equal(t, time.Now().Add(20*time.Minute).UTC().Format(time.RFC3339), stored.StringData["expiration"])
		assert.EqualValues(t, webClaim.UID, stored.OwnerReferences[0].UID)
		for _, id := range []string{credential.TokenID, credential.TokenID, ""} {
			require.NoError(t, credentials.Revoke(t.Context(), id))
		}
		assert.Empty(t, api.secrets(t))
	})
}

func TestACertificateIsRequestedForTheNodesNameAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		credentials, api := newCredentials(join.Certificate)

		assert.Equal(t, join.Certificate, methodOf(t, credentials))

		requests, err := api.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.NoError(t, CheckRequest(requests.Items[0].Spec, webClaim.Hostname()))
		assert.Empty(t, api.secrets(t))
	})
}

func TestOnlyARefusalMakesNodesJoinByCertificate(t *testing.T) {
	for name, c := range map[string]struct {
		reviewErr error
		fails     bool
	}{
		"the token's group has no rights": {},
		"tokens are turned off":           {reviewErr: errUnauthorized},
		"the API server times out":        {reviewErr: context.DeadlineExceeded, fails: true},
		"the API server fails":            {reviewErr: apierrors.NewServiceUnavailable("down"), fails: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			credentials, api := newCredentials(join.Auto)
			api.review = func() (bool, error) { return false, c.reviewErr }

			credential, err := credentials.Issue(t.Context(), webClaim)

			assert.Equal(t, c.fails, err != nil, name)
			assert.Equal(t, !c.fails, credential.Certificate != "", name)
			assert.Empty(t, api.secrets(t), name)
		})
	}
}
