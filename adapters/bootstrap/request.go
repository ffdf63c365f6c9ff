package bootstrap

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
)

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
