// Package approver approves the certificate request of each node that is joining.
package approver

import (
	"context"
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

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// requesterIndex indexes joining NodeClaims by the username of their node's credential.
	requesterIndex = "upcloud.joinRequester"
	workers        = 10
)

// Controller approves a kubelet's first certificate request, if the credential
// that sent it was issued for that same node. Any pod on a node can read the
// node's user data, so a credential must not be valid for any other name.
type Controller struct {
	cached, live client.Reader
	api          kubernetes.Interface
}

func NewController(cached client.Reader, live kube.LiveReader, api kubernetes.Interface) *Controller {
	return &Controller{cached, live, api}
}

func (c *Controller) Register(ctx context.Context, m manager.Manager) error {
	if err := m.GetFieldIndexer().IndexField(ctx, &karpv1.NodeClaim{}, requesterIndex, requesters); err != nil {
		return fmt.Errorf("indexing NodeClaims: %w", err)
	}
	return builder.ControllerManagedBy(m).Named("bootstrap.approver").
		For(&certificatesv1.CertificateSigningRequest{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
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
func (c *Controller) Reconcile(ctx context.Context, request *certificatesv1.CertificateSigningRequest) (reconcile.Result, error) {
	if len(request.Status.Conditions) > 0 {
		return reconcile.Result{}, nil
	}
	byOurToken := slices.Contains(request.Spec.Groups, bootstrap.TokenGroup)
	byNode := strings.HasPrefix(request.Spec.Username, bootstrap.NodeUserPrefix) && request.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
	claims, err := waitingFor(ctx, request, c.cached, client.MatchingFields{requesterIndex: request.Spec.Username})
	if err == nil && len(claims) == 0 && (byOurToken || byNode) {
		claims, err = c.waitingForUncached(ctx, request)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	denial := errors.New("the token belongs to no NodeClaim that is waiting for its node")
	if len(claims) == 1 {
		denial = bootstrap.CheckRequest(request.Spec, nodeclaim.Identity(&claims[0]).Hostname())
	}
	if denial == nil {
		// Without an owner, Kubernetes keeps the request for an hour or two after its node is deleted.
		request.OwnerReferences = bootstrap.OwnedBy(nodeclaim.Identity(&claims[0]))
		err = bootstrap.Decide(ctx, c.api, request, certificatesv1.CertificateApproved, nodeclaim.Approval(&claims[0]))
	} else if byOurToken {
		log.FromContext(ctx).Info("denying certificate request", "requester", request.Spec.Username, "reason", denial.Error())
		err = bootstrap.Decide(ctx, c.api, request, certificatesv1.CertificateDenied, denial.Error())
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// waitingForUncached reads from the API server. In a large burst the cache can be minutes behind, and a wrong decision
// leaves a paid server unable to join. It gets the likely NodeClaim first, because a full list for each node would add to the load.
func (c *Controller) waitingForUncached(ctx context.Context, request *certificatesv1.CertificateSigningRequest) ([]karpv1.NodeClaim, error) {
	if parsed, err := bootstrap.ParseRequest(request.Spec); err == nil {
		var claim karpv1.NodeClaim
		name := server.LikelyClaimName(strings.TrimPrefix(parsed.Subject.CommonName, bootstrap.NodeUserPrefix))
		if c.live.Get(ctx, client.ObjectKey{Name: name}, &claim) == nil && waitsFor(&claim, request) {
			return []karpv1.NodeClaim{claim}, nil
		}
	}
	return waitingFor(ctx, request, c.live)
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
