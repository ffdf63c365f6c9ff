package bootstrap

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// NodeUserPrefix begins the user name of each kubelet.
	NodeUserPrefix = "system:node:"
	nodeGroup      = "system:nodes"

	// signingTimeout is short, because the pods of a NodeClaim wait while it has no server.
	signingTimeout = 20 * time.Second
	pollInterval   = 200 * time.Millisecond
)

// issueCertificate asks the cluster to sign a short-lived certificate for the node.
// The kubelet immediately exchanges it for a certificate with its own key.
func issueCertificate(ctx context.Context, api kubernetes.Interface, claim server.Claim) (join.Credential, error) {
	keyPEM, requestPEM, err := newRequest(claim.Hostname())
	if err != nil {
		return join.Credential{}, fmt.Errorf("generating a certificate request: %w", err)
	}
	request, err := api.CertificatesV1().CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: claim.Hostname() + "-", Labels: managedByUs(), OwnerReferences: OwnedBy(claim)},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:           requestPEM,
			SignerName:        certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages:            []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
			ExpirationSeconds: new(int32(CredentialLifetime / time.Second)),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return join.Credential{}, fmt.Errorf("submitting a certificate request: %w", err)
	}
	certificate, err := awaitCertificate(ctx, api, request.Name)
	if err != nil {
		return join.Credential{}, fmt.Errorf("waiting for certificate request %s to be signed: %w", request.Name, err)
	}
	return join.Credential{Certificate: string(certificate), Key: secret.New(string(keyPEM))}, nil
}

func newRequest(nodeName string) (keyPEM, requestPEM []byte, err error) {
	keyPEM, err = keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, nil, err
	}
	requestPEM, err = cert.MakeCSR(key, &pkix.Name{CommonName: NodeUserPrefix + nodeName, Organization: []string{nodeGroup}}, nil, nil)
	return keyPEM, requestPEM, err
}

func awaitCertificate(ctx context.Context, api kubernetes.Interface, name string) (certificate []byte, err error) {
	err = wait.PollUntilContextTimeout(ctx, pollInterval, signingTimeout, true, func(ctx context.Context) (bool, error) {
		request, err := api.CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		// The cluster's own approver may have approved it already.
		if len(request.Status.Conditions) == 0 {
			return false, Decide(ctx, api, request, certificatesv1.CertificateApproved, "Requested by Karpenter for a node that it is launching")
		}
		for _, condition := range request.Status.Conditions {
			if condition.Type != certificatesv1.CertificateApproved {
				return false, fmt.Errorf("%s: %s", condition.Type, condition.Message)
			}
		}
		certificate = request.Status.Certificate
		return len(certificate) > 0, nil
	})
	return certificate, err
}

// Decide approves or denies a request. A write conflict is not an error, because the caller sees the request again.
func Decide(ctx context.Context, api kubernetes.Interface, request *certificatesv1.CertificateSigningRequest, decision certificatesv1.RequestConditionType, message string) error {
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: decision, Status: corev1.ConditionTrue, Reason: "Karpenter" + string(decision), Message: message,
	})
	_, err := api.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// CheckRequest rejects everything except a kubelet's client certificate for this node.
func CheckRequest(spec certificatesv1.CertificateSigningRequestSpec, nodeName string) error {
	if spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName || slices.ContainsFunc(spec.Usages, isNotClientUsage) {
		return errors.New("the credential is valid only for a kubelet's client certificate")
	}
	request, err := ParseRequest(spec)
	switch {
	case err != nil:
		return fmt.Errorf("the request cannot be read: %w", err)
	case request.Subject.CommonName != NodeUserPrefix+nodeName || !slices.Equal(request.Subject.Organization, []string{nodeGroup}):
		return fmt.Errorf("the credential is good for node %s only", nodeName)
	case len(request.DNSNames)+len(request.IPAddresses)+len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("a kubelet's client certificate must not have alternative names")
	}
	return nil
}

// ParseRequest reads the PEM of a certificate request.
func ParseRequest(spec certificatesv1.CertificateSigningRequestSpec) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

func isNotClientUsage(usage certificatesv1.KeyUsage) bool {
	return usage != certificatesv1.UsageClientAuth && usage != certificatesv1.UsageDigitalSignature && usage != certificatesv1.UsageKeyEncipherment
}
