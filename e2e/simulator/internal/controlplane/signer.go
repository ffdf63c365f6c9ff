package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/util/cert"
	certificatesapi "k8s.io/kubernetes/pkg/apis/certificates"
	"k8s.io/kubernetes/pkg/controller/certificates"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

const certificateLifetime = 365 * 24 * time.Hour

// signer issues the certificate of each approved request. Kubernetes' own signer needs its CA in files.
type signer struct {
	key   *ecdsa.PrivateKey
	ca    *x509.Certificate
	caPEM []byte
}

func startSigner(api *apiserver.Server) (s *signer, err error) {
	s = &signer{}
	s.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	s.ca, err = cert.NewSelfSignedCACert(cert.Config{CommonName: "simulator"}, s.key)
	if err != nil {
		return nil, err
	}
	s.caPEM, err = cert.EncodeCertificates(s.ca)
	api.Observe(func(change apiserver.Change) {
		request, isRequest := change.After.(*certificatesv1.CertificateSigningRequest)
		if isRequest && certificates.IsCertificateRequestApproved(request) && request.Status.Certificate == nil {
			go apiserver.Edit(api, otherControllers, request, func(request *certificatesv1.CertificateSigningRequest) {
				request.Status.Certificate, _ = s.sign(request.Spec.Request) // A malformed request gets no certificate.
			})
		}
	})
	return s, err
}

func (s *signer) sign(requestPEM []byte) ([]byte, error) {
	request, err := certificatesapi.ParseCSR(requestPEM)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: request.Subject, NotBefore: time.Now(), NotAfter: time.Now().Add(certificateLifetime)}
	signed, err := x509.CreateCertificate(rand.Reader, template, s.ca, request.PublicKey, s.key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: signed})
}
