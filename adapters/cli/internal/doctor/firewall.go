package doctor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// checkFirewalls asks UpCloud about each server, so it also finds a firewall that was turned off by hand.
func (c *checker) checkFirewalls(ctx context.Context) {
	const check = "firewall"
	listed, err := c.UpCloud.ListServers(ctx, server.Owner{Cluster: c.Settings.ClusterID}.Fleet())
	if err != nil || len(listed) == 0 {
		return // checkPermissions reports a failure.
	}
	servers := make([]server.Server, len(listed))
	errs := make([]error, len(listed))
	var reads sync.WaitGroup
	for i := range listed {
		reads.Go(func() { servers[i], errs[i] = c.UpCloud.GetServer(ctx, listed[i].ID) })
	}
	reads.Wait()

	var open []string
	for _, s := range servers {
		if s.Public && !s.FirewallOn {
			open = append(open, s.Hostname)
		}
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil || errors.Is(err, fault.NotFound) })
	switch {
	case len(open) > 0:
		c.Warn(check, "these nodes have a public address and no firewall, so SSH and every NodePort are open to the internet: "+advice.Truncate(open, 3),
			"set spec.firewall in their UpCloudNodeClass, where {} allows nothing; if it is set, read the NodeClaims' events")
	case len(errs) > 0:
		c.Skip(check, errs[0].Error(), "")
	default:
		c.Pass(check, "no node has a public address without a firewall")
	}
}

// checkTrial says nothing of a full account.
func (c *checker) checkTrial() {
	plane := c.Catalog.Snapshot().ControlPlane
	switch cause := "this is a trial account, whose fixed firewall lets servers connect only to ports 53, 80, 123, 443 and 8080"; {
	case !c.Catalog.Quota().Account().Trial:
	case plane.Known() && !plane.Value.IsReachableOnTrial():
		c.Fail("account", cause+", so no new node can reach the control plane", "end the trial with a first payment")
	default:
		c.Warn("account", cause, "end the trial with a first payment")
	}
}
