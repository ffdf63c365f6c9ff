// Package doctor checks that an account and a cluster can launch nodes. It changes nothing.
package doctor

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// Config is what the checks read.
type Config struct {
	// The Cluster is nil if there is no kubeconfig.
	preview.Config
	// UpCloud is nil if there is no token. Catalog and Resolver are then not used.
	UpCloud *upcloud.Client
	// ServiceAccount is the one that the controller runs as.
	ServiceAccount types.NamespacedName
}

type checker struct {
	Config
	advice.Findings
}

// Check runs every check that it can.
func Check(ctx context.Context, c Config) advice.Findings {
	e := &checker{Config: c}
	hasKubernetes := e.checkReachable()
	hasUpCloud := e.checkToken(ctx)
	if hasUpCloud {
		e.checkPermissions(ctx)
		e.checkAddonAccess(ctx)
		e.checkTrial()
		e.checkCredit()
		e.checkQuota()
		e.checkControlPlane()
		e.checkFirewalls(ctx)
		e.checkDefaultClass(ctx)
	}
	if !hasKubernetes {
		return e.Findings
	}
	if hasUpCloud {
		e.checkSameCluster()
		e.checkNodes(ctx)
	}
	e.checkRBAC(ctx)
	e.checkJoining(ctx)
	e.checkController(ctx)
	e.checkDaemonSets(ctx)
	switch hasCRDs := e.checkCRDs(); {
	case hasCRDs && hasUpCloud:
		e.checkPools(ctx)
		e.checkOptIn(ctx)
	case hasCRDs:
		e.Skip("pools", "UpCloud could not be read", "")
	}
	return e.Findings
}

func (e *checker) checkReachable() bool {
	if e.Cluster == nil {
		e.Skip("kubernetes", "no cluster is configured, so it is not checked", "set KUBECONFIG or --kubeconfig")
		return false
	}
	version, err := e.Cluster.ServerVersion()
	if err != nil {
		e.Fail("kubernetes", fmt.Sprintf("the API server does not answer (%v)", err), "check the kubeconfig, and that the control plane's IP filter allows your address")
		return false
	}
	e.Pass("kubernetes", "the API server answers, with version %s", version.GitVersion)
	return true
}

// checkToken reads the catalog, and reports whether UpCloud has described the cluster.
func (e *checker) checkToken(ctx context.Context) bool {
	if e.UpCloud == nil || e.Settings.ClusterID == "" {
		e.Fail("token", "the token or the cluster ID is not set", "set UPCLOUD_TOKEN and UPCLOUD_KUBERNETES_CLUSTER_ID to the values that the controller uses")
		return false
	}
	_ = e.Catalog.Refresh(ctx) // The snapshot holds each error, and the checks report them.
	err := e.Catalog.Snapshot().Cluster.Err
	switch diagnosis := readiness.Diagnose(err); {
	case diagnosis != nil:
		e.Add(advice.Failed, "token", advice.Of(diagnosis))
	case err != nil:
		e.Fail("token", fmt.Sprintf("UpCloud gives no usable answer (%v)", err), advice.FixFor(err, "check UpCloud's status page, and try again"))
	default:
		e.Pass("token", "UpCloud accepts it")
	}
	return err == nil
}
