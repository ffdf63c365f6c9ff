package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// csiSecret holds the credentials of the CSI driver's sub-account. Only its user name is used.
var csiSecret = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "upcloud"}

// checkAddonAccess looks for a sub-account of UKS that cannot see the servers that the controller creates.
func (c *checker) checkAddonAccess(ctx context.Context) {
	const check = "add-ons"
	grants, err := c.UpCloud.ListGrants(ctx)
	if err != nil {
		c.Skip(check, fmt.Sprintf("whether UKS's CSI driver and cloud controller can see new servers is not known (%v)", err), "run smoke-test, or use a token of the main account")
		return
	}
	access := cluster.Access{Grants: grants, CSIUser: c.csiUser(ctx), Resources: c.clusterResources(ctx)}
	missing := access.MissingGrants()
	switch users := access.AddonUsers(); {
	case len(users) == 0:
		c.Skip(check, "no sub-account of UKS's CSI driver or cloud controller was found", "run smoke-test")
	case len(missing) == 0:
		c.Pass(check, "the cluster's sub-accounts can see every server: %s", strings.Join(users, ", "))
	}
	for _, grant := range missing {
		cause := fmt.Sprintf("sub-account %q has access to this cluster, and not to new servers. If it is the cloud controller's, no node is initialized and no load balancer is updated", grant.User)
		if grant.User == access.CSIUser {
			cause = fmt.Sprintf("the CSI driver's sub-account %q has no access to new servers, so no volume attaches to them", grant.User)
		}
		c.Warn(check, cause, grantCommand(c.Settings.APIURL, grant))
	}
}

func (c *checker) csiUser(ctx context.Context) string {
	var secret corev1.Secret
	if c.Cluster == nil || !c.Cluster.IsReachable() || c.Cluster.Get(ctx, csiSecret, &secret) != nil {
		return ""
	}
	return string(secret.Data["username"])
}

func (c *checker) clusterResources(ctx context.Context) []string {
	owner := server.Owner{Cluster: c.Settings.ClusterID}
	resources := []string{c.Catalog.Snapshot().Cluster.Value.NetworkID}
	members, _ := c.UpCloud.ListServers(ctx, owner.ClusterLabels()) // checkPermissions reports a failure.
	for _, s := range members {
		if !owner.Owns(s) {
			resources = append(resources, string(s.ID))
		}
	}
	return resources
}

func grantCommand(apiURL string, grant cluster.Grant) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	body, _ := json.Marshal(map[string]map[string]string{ //nolint:errchkjson // Maps of strings always encode.
		"permission": {"user": grant.User, "target_type": grant.Type, "target_identifier": grant.Target},
	})
	return fmt.Sprintf(`curl -H "Authorization: Bearer $UPCLOUD_TOKEN" -H 'Content-Type: application/json' -d %s %s`, quote(string(body)), quote(apiURL+"/permission/grant"))
}

// checkCloudController looks for Nodes that block the updates of every load balancer.
func (c *checker) checkCloudController(nodes []*corev1.Node) {
	var names []string
	for _, node := range nodes {
		isDue := node.Labels[v1alpha2.LabelNodeClass] != "" && time.Since(node.CreationTimestamp.Time) > kube.CloudControllerDeadline
		if isDue && (kube.AwaitsCloudController(node) || !kube.HasNetworkAnnotation(node)) {
			names = append(names, node.Name)
		}
	}
	if len(names) > 0 {
		c.Fail("cloud controller", advice.Truncate(names, 3)+": "+kube.CloudControllerLacksAccess().Cause, "grant it access to all servers; with a token of the main account, the add-ons check prints the command")
	}
}

// checkDaemonSets reports nothing unless a DaemonSet lacks room on one of Karpenter's nodes.
func (c *checker) checkDaemonSets(ctx context.Context) {
	var pods corev1.PodList
	claims, err := kube.ListNodeClaims(ctx, c.Cluster)
	if err == nil && len(claims) > 0 {
		err = c.Cluster.List(ctx, &pods)
	}
	if err != nil {
		c.Skip("DaemonSets", fmt.Sprintf("their pods cannot be read (%v)", err), "")
	}
	c.Add(advice.Warning, "DaemonSets", snapshot.DaemonSetProblems(pods.Items, claims)...)
}
