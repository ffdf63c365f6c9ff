package kubelet

import (
	"context"
	"crypto/x509/pkix"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/client-go/util/retry"
)

// unknownTokenBackoff lasts three seconds. The API server reads tokens from a cache, which can lack
// one that was just created. A real kubelet also repeats a request that was refused.
var unknownTokenBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 6}

// RequestCertificate exchanges a bootstrap credential for a node's own, as a kubelet does.
func RequestCertificate(ctx context.Context, bootstrap *rest.Config, nodeName string) (*rest.Config, error) {
	api, err := kubernetes.NewForConfig(bootstrap)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + nodeName, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	var name string
	var uid types.UID
	err = retry.OnError(unknownTokenBackoff, apierrors.IsUnauthorized, func() (err error) {
		name, uid, err = csr.RequestCertificateWithContext(ctx, api, request, "", certificatesv1.KubeAPIServerClientKubeletSignerName, nil,
			[]certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	certPEM, err := csr.WaitForCertificate(ctx, api, name, uid)
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(bootstrap)
	config.WrapTransport = bootstrap.WrapTransport
	config.CertData = certPEM
	config.KeyData = keyPEM
	config.QPS = -1
	config.ContentType = "application/vnd.kubernetes.protobuf"
	return config, nil
}
