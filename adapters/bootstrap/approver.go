package bootstrap

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// requesterIndex indexes joining NodeClaims by the username of their node's credential.
	requesterIndex = "upcloud.joinRequester"
	workers        = 10
)

// Approver approves a kubelet's first certificate request, if the credential
// that sent it was issued for that same node. Any pod on a node can read the
// node's user data, so a credential must not be valid for any other name.
type Approver struct {
	cached, live client.Reader
	api          kubernetes.Interface
}

// NewApprover returns an Approver.
func NewApprover(cached, live client.Reader, api kubernetes.Interface) *Approver {
	return &Approver{cached, live, api}
}

// Register implements Karpenter's controller interface.
func (a *Approver) Register(ctx context.Context, m manager.Manager) error {
	if err := m.GetFieldIndexer().IndexField(ctx, &karpv1.NodeClaim{}, requesterIndex, requesters); err != nil {
		return fmt.Errorf("indexing NodeClaims: %w", err)
	}
	return builder.ControllerManagedBy(m).Named("bootstrap.approver").
		For(&certificatesv1.CertificateSigningRequest{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), a))
}

// requesters returns nothing for a NodeClaim that is not waiting for its node.
func requesters(object client.Object) []string {
	claim, ok := object.(*karpv1.NodeClaim)
	if !ok || !kube.IsOurs(claim.Spec.NodeClassRef) || nodeclaim.Registered(claim) || !claim.DeletionTimestamp.IsZero() {
		return nil
	}
	if requester := nodeclaim.Requester(claim); requester != "" {
		return []string{requester}
	}
	return nil
}

// Reconcile approves or denies one request. It leaves requests from other nodes to other approvers.
func (a *Approver) Reconcile(ctx context.Context, request *certificatesv1.CertificateSigningRequest) (reconcile.Result, error) {
	if len(request.Status.Conditions) > 0 {
		return reconcile.Result{}, nil
	}
	byOurToken := slices.Contains(request.Spec.Groups, TokenGroup)
	byNode := strings.HasPrefix(request.Spec.Username, nodeUserPrefix) && request.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
	claims, err := waitingFor(ctx, request, a.cached, client.MatchingFields{requesterIndex: request.Spec.Username})
	if err == nil && len(claims) == 0 && (byOurToken || byNode) {
		claims, err = a.waitingForUncached(ctx, request)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	denial := errors.New("the token belongs to no NodeClaim that is waiting for its node")
	if len(claims) == 1 {
		denial = checkRequest(request.Spec, nodeclaim.Identity(&claims[0]).Hostname())
	}
	if denial == nil {
		// Without an owner, Kubernetes keeps the request for an hour or two after its node is deleted.
		request.OwnerReferences = ownedBy(nodeclaim.Identity(&claims[0]))
		err = decide(ctx, a.api, request, certificatesv1.CertificateApproved, nodeclaim.Approval(&claims[0]))
	} else if byOurToken {
		log.FromContext(ctx).Info("denying certificate request", "requester", request.Spec.Username, "reason", denial.Error())
		err = decide(ctx, a.api, request, certificatesv1.CertificateDenied, denial.Error())
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// waitingForUncached reads from the API server. In a large burst the cache can be minutes behind, and a wrong decision
// leaves a paid server unable to join. It gets the likely NodeClaim first, because a full list for each node would add to the load.
func (a *Approver) waitingForUncached(ctx context.Context, request *certificatesv1.CertificateSigningRequest) ([]karpv1.NodeClaim, error) {
	if parsed, err := parseRequest(request.Spec); err == nil {
		var claim karpv1.NodeClaim
		name := server.LikelyClaimName(strings.TrimPrefix(parsed.Subject.CommonName, nodeUserPrefix))
		if a.live.Get(ctx, client.ObjectKey{Name: name}, &claim) == nil && waitsFor(&claim, request) {
			return []karpv1.NodeClaim{claim}, nil
		}
	}
	return waitingFor(ctx, request, a.live)
}

func waitsFor(claim *karpv1.NodeClaim, request *certificatesv1.CertificateSigningRequest) bool {
	return slices.Contains(requesters(claim), request.Spec.Username)
}

// waitingFor lists the joining NodeClaims whose credential made the request.
func waitingFor(ctx context.Context, request *certificatesv1.CertificateSigningRequest, reader client.Reader, options ...client.ListOption) ([]karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := reader.List(ctx, &claims, options...); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	return slices.DeleteFunc(claims.Items, func(claim karpv1.NodeClaim) bool { return !waitsFor(&claim, request) }), nil
}

// checkRequest rejects everything except a kubelet's client certificate for this node.
func checkRequest(spec certificatesv1.CertificateSigningRequestSpec, nodeName string) error {
	if spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName || slices.ContainsFunc(spec.Usages, isNotClientUsage) {
		return errors.New("the credential is valid only for a kubelet's client certificate")
	}
	request, err := parseRequest(spec)
	switch {
	case err != nil:
		return fmt.Errorf("the request cannot be read: %w", err)
	case request.Subject.CommonName != nodeUserPrefix+nodeName || !slices.Equal(request.Subject.Organization, []string{nodeGroup}):
		return fmt.Errorf("the credential is good for node %s only", nodeName)
	case len(request.DNSNames)+len(request.IPAddresses)+len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("a kubelet's client certificate must not have alternative names")
	}
	return nil
}

func parseRequest(spec certificatesv1.CertificateSigningRequestSpec) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

func isNotClientUsage(usage certificatesv1.KeyUsage) bool {
	return usage != certificatesv1.UsageClientAuth && usage != certificatesv1.UsageDigitalSignature && usage != certificatesv1.UsageKeyEncipherment
}
