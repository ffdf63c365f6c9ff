package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// lowCreditCents is enough to run a few small nodes for about a week.
const lowCreditCents = 1000

func (e *checker) checkPermissions(ctx context.Context) {
	known := e.Catalog.Snapshot()
	owner := server.Owner{Cluster: e.Settings.ClusterID}
	_, serversErr := e.UpCloud.ListServers(ctx, owner.Fleet())
	_, disksErr := e.UpCloud.ListDisks(ctx, owner.RootDisks())
	before := len(e.Findings)
	for _, err := range []error{serversErr, disksErr, known.ControlPlane.Err, known.Network.Err, known.Templates.Err, known.PriceList.Err} {
		if err != nil {
			e.Fail("permissions", err.Error(), advice.FixFor(err, "give the token's account access to servers, storage, the cluster and its network"))
		}
	}
	if len(e.Findings) == before {
		e.Pass("permissions", "the token may read servers, storage, prices, the kubeconfig and the network. Only smoke-test can tell whether it may create servers")
	}
}

func (e *checker) checkCredit() {
	cents := e.Catalog.Quota().CreditCents()
	if cents == nil {
		e.Skip("credit", "the token may not read the balance", "")
		return
	}
	switch balance := pricing.Total(*cents/100) + " " + e.Catalog.Currency(); {
	case *cents <= 0:
		e.Fail("credit", "the balance is "+balance, "add credit, unless the account is invoiced")
	case *cents < lowCreditCents:
		e.Warn("credit", "the balance is only "+balance, "add credit")
	default:
		e.Pass("credit", "%s", balance)
	}
}

func (e *checker) checkQuota() {
	limits := e.Catalog.Quota().Levels()
	if len(limits) == 0 && e.Catalog.Quota().CreditCents() == nil {
		e.Skip("quota", "the token may not read the limits, so the controller learns them from rejected requests", "")
		return
	}
	// The minimum that any node uses.
	smallest := quota.Amounts{quota.Cores: 1, quota.Memory: 2048, quota.TotalStorage: 20}
	if !e.Catalog.Snapshot().Cluster.Value.Private {
		smallest[quota.PublicIPv4] = 1
	}
	if shortfall, lacking := limits.Lacks(smallest); lacking {
		e.Fail("quota", "even the smallest node is over quota: "+shortfall.String(), "free some quota, or ask UpCloud to raise the limit")
		return
	}
	var free []string
	for _, level := range limits {
		if smallest[level.Limit] > 0 || level.Limit == quota.GPUs {
			free = append(free, fmt.Sprintf("%s %s", level.Limit, level.Limit.Format(level.Free())))
		}
	}
	if unreadable := e.Catalog.Quota().Account().Unreadable; len(unreadable) > 0 {
		e.Skip("quota", fmt.Sprintf("the limits %v could not be read, so the controller learns them from rejected requests", unreadable), "")
		return
	}
	e.Pass("quota", "free: %s", cmp.Or(strings.Join(free, ", "), "no limit is set"))
}

func (e *checker) checkControlPlane() {
	uks := e.Catalog.Snapshot().Cluster.Value
	if uks.Running {
		e.Pass("cluster", "%s in %s, at Kubernetes %s", uks.Name, uks.Zone, uks.Version)
	} else {
		e.Warn("cluster", uks.Name+" is not in the running state", "wait for its creation or upgrade to finish")
	}
	if uks.NodeGroupNodes == 0 {
		e.Fail("node group", "the cluster has no node group node for the controller to run on", "add a node group of two small nodes")
	} else {
		e.Pass("node group", "%d nodes can host the controller", uks.NodeGroupNodes)
	}
	if uks.IPFilter == nil || slices.Contains(uks.IPFilter, "0.0.0.0/0") {
		e.Pass("IP filter", "no filter blocks new servers from reaching the control plane")
	} else {
		e.Warn("IP filter",
			fmt.Sprintf("the control plane allows only the addresses [%s], and new servers might not be treated as part of the cluster", strings.Join(uks.IPFilter, ", ")),
			"run smoke-test, and if no node joins, use a NAT gateway whose address is on the list")
	}
}

// checkDefaultClass checks a NodeClass with an empty spec.
func (e *checker) checkDefaultClass(ctx context.Context) {
	report := e.Resolver.Resolve(ctx, domain.Spec{}, domain.Resolved{})
	e.passUnless(report.Network, string(readiness.NetworkCheck), "nodes can reach the control plane and its DNS")
	e.passUnless(report.Template, string(readiness.TemplateCheck), fmt.Sprintf("nodes boot %q", report.Resolved.Template.Title))
	for _, warning := range report.Warnings {
		e.Add(advice.Warning, string(warning.Check), warning.Problem)
	}
}

func (e *checker) passUnless(problem *readiness.Problem, check, detail string) {
	if problem != nil {
		e.Add(advice.Failed, check, problem.Problem)
	} else {
		e.Pass(check, "%s", detail)
	}
}
