package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
)

func (c *checker) checkCRDs() (installed bool) {
	mapper := c.Cluster.RESTMapper()
	if _, err := mapper.RESTMapping(schema.GroupKind{Group: v1alpha2.Group, Kind: v1alpha2.Kind}, "v1alpha1"); err == nil {
		c.Fail("CRDs", "the cluster's "+v1alpha2.Kind+" CRD belongs to another provider (version v1alpha1)", "remove that provider and its CRD first")
		return false
	}
	err := core.CheckCRDs(mapper)
	if missing, ok := errors.AsType[advice.Problem](err); ok {
		c.Add(advice.Failed, "CRDs", missing)
	} else if err != nil {
		c.Fail("CRDs", err.Error(), "check that you may use the API server's discovery")
	} else {
		c.Pass("CRDs", "all are installed")
	}
	return err == nil
}

func (c *checker) checkSameCluster() {
	if plane := c.Catalog.Snapshot().ControlPlane; plane.Known() && !c.Cluster.Nodes.IsCluster(plane.Value) {
		c.Fail("cluster", "the kubeconfig is for another cluster than the one in UPCLOUD_KUBERNETES_CLUSTER_ID", "correct one of them")
	}
}

func (c *checker) checkNodes(ctx context.Context) {
	maxNodes := c.Catalog.Snapshot().Cluster.Value.MaxNodes
	nodes, err := kube.ListNodes(ctx, c.Cluster)
	c.checkCloudController(nodes)
	if warning, applies := cluster.LoadBalancerWarning(len(nodes)); applies {
		c.Add(advice.Warning, "load balancers", warning)
	}
	switch {
	case err != nil || maxNodes == 0:
		c.Skip("node cap", "the nodes or the control plane's plan are not known", "")
	case 10*len(nodes) >= 9*maxNodes:
		c.Warn("node cap", fmt.Sprintf("the cluster has %d of the %d nodes that its plan supports", len(nodes), maxNodes), "move to a larger plan, or to larger nodes")
	default:
		c.Pass("node cap", "%d of %d nodes", len(nodes), maxNodes)
	}
}

// chartPermissions lists each permission that the chart grants the controller.
func (c *checker) chartPermissions() (permissions []authorizationv1.ResourceAttributes) {
	var rbac manifest.Set
	text, _ := deploy.Manifests.ReadFile(deploy.RBAC)
	_ = rbac.Add(deploy.RBAC, bytes.NewReader(text)) // It is built in.
	for _, doc := range rbac.Documents {
		var role rbacv1.Role
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(doc.Object, &role) // Other kinds have no rules.
		if role.Namespace == "karpenter" {
			role.Namespace = c.ServiceAccount.Namespace
		}
		for _, rule := range role.Rules {
			for _, path := range rule.Resources {
				resource, subresource, _ := strings.Cut(path, "/")
				for _, verb := range rule.Verbs {
					permissions = append(permissions, authorizationv1.ResourceAttributes{
						Namespace: role.Namespace, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Verb: verb, Name: append(rule.ResourceNames, "")[0],
					})
				}
			}
		}
	}
	return permissions
}

func (c *checker) isAllowed(ctx context.Context, user string, groups []string, permission authorizationv1.ResourceAttributes) (bool, error) {
	review, err := c.Cluster.API.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, Groups: append(groups, "system:authenticated"), ResourceAttributes: &permission},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (c *checker) checkRBAC(ctx context.Context) {
	account := c.ServiceAccount
	var missing, optional []string
	for _, permission := range c.chartPermissions() {
		allowed, err := c.isAllowed(ctx, "system:serviceaccount:"+account.Namespace+":"+account.Name, []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace}, permission)
		if err != nil {
			c.Skip("RBAC", fmt.Sprintf("you may not create SubjectAccessReviews (%v)", err), "")
			return
		}
		switch name := permission.Verb + " " + path.Join(permission.Resource, permission.Subresource); {
		case allowed:
		case isOptional(permission):
			optional = append(optional, name)
		default:
			missing = append(missing, name)
		}
	}
	switch {
	case len(missing) > 0:
		c.Fail("RBAC", fmt.Sprintf("%s lacks %d permissions, including %s", account, len(missing), strings.Join(missing[:min(len(missing), 3)], ", ")),
			"install or upgrade the chart, or name its ServiceAccount with --service-account")
	case len(optional) > 0:
		c.Warn("RBAC", fmt.Sprintf("%s may not %s, so nodes are launched but can cost more, and those with a Deployment's last pods are not replaced", account, strings.Join(optional, " or ")),
			"upgrade the chart, with podPlacement.enabled set to true")
	default:
		c.Pass("RBAC", "%s has all required permissions", account)
	}
}

func (c *checker) checkJoining(ctx context.Context) {
	allowed, err := c.isAllowed(ctx, "system:bootstrap:doctor", []string{"system:bootstrappers", bootstrap.TokenGroup},
		authorizationv1.ResourceAttributes{Group: "certificates.k8s.io", Resource: "certificatesigningrequests", Verb: "create"})
	switch method := c.Settings.JoinMethod; {
	case method == join.Certificate:
		c.Pass("joining", "by certificate, as set in UPCLOUD_JOIN_METHOD")
	case err != nil:
		c.Skip("joining", fmt.Sprintf("you may not create SubjectAccessReviews (%v)", err), "")
	case allowed:
		c.Pass("joining", "a join token may request a certificate. The first launch shows whether the API server accepts tokens")
	case method == join.Token:
		c.Fail("joining", "a join token is not allowed to request a certificate, so no node can join", "install the chart's RBAC")
	default:
		c.Warn("joining", "a join token is not allowed to request a certificate, so nodes get certificates, which cannot be revoked", "install the chart's RBAC")
	}
}

func (c *checker) checkController(ctx context.Context) {
	switch running, err := c.Cluster.HasLeader(ctx, c.ServiceAccount.Namespace); {
	case err != nil:
		c.Skip("controller", err.Error(), "")
	case running:
		c.Pass("controller", "the controller is running")
	default:
		c.Fail("controller", "the controller is not running (no leader in namespace "+c.ServiceAccount.Namespace+")",
			"install the chart, or find out why its pods do not run; for another namespace, pass --service-account")
	}
}

// isOptional is true for the rights without which the controller still runs.
func isOptional(permission authorizationv1.ResourceAttributes) bool {
	isClusterWide := permission.Namespace == ""
	isRead := slices.Contains([]string{"limitranges", "deployments", "replicasets", "statefulsets", "services", "resourcequotas"}, permission.Resource)
	return isRead && isClusterWide || permission.Resource == "pods" && permission.Verb == "patch"
}
