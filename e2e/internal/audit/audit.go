// Package audit checks the simulated UpCloud's ledger for broken promises. It asks the controller nothing.
// The chaos tests of the sandbox and of the simulator share it.
package audit

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

// The labels of a server that say what it was launched for.
const (
	LabelNodeClaimUID = "karpenter.sh/nodeclaim-uid"
	LabelNodePool     = "karpenter.sh/nodepool"
)

// LoopingPool is the NodePool of a chaos run whose nodes expire at once.
const LoopingPool = "looping"

// Auditor is safe for concurrent use.
type Auditor struct {
	cloud   *upcloudtest.Cloud
	period  time.Duration
	foreign []string

	mu     sync.Mutex
	limits []spendLimit
	// replaces maps the UID of a NodeClaim to the servers that it replaces.
	replaces map[string]string
}

// New adds servers of other owners to the account, which nothing may touch. period is that of billing.
func New(cloud *upcloudtest.Cloud, period time.Duration) *Auditor {
	return &Auditor{cloud: cloud, period: period, replaces: map[string]string{}, foreign: []string{
		cloud.AddServer("other-cluster", map[string]string{"managed_by": "karpenter", "capu_cluster_id": upcloudtest.NetworkID}),
		cloud.AddServer("node-group", map[string]string{"capu_cluster_id": upcloudtest.ClusterID}),
	}}
}

// Violations returns all that the ledger shows so far.
func (a *Auditor) Violations() (found []string) {
	hasServer := map[string]bool{}
	for _, entry := range a.cloud.Ledger() {
		claim := entry.Server.Labels[LabelNodeClaimUID]
		switch {
		case entry.Event == upcloudtest.VolumeDestroyed:
			found = append(found, "a data volume was destroyed: "+entry.Resource)
		case entry.Event == upcloudtest.PowerCutWithVolume:
			found = append(found, "a server with a data volume was stopped hard: "+entry.Server.Hostname)
		case slices.Contains(a.foreign, entry.Resource):
			found = append(found, "a server of another owner was changed: "+entry.Server.Hostname)
		case entry.Event == upcloudtest.ServerCreated && hasServer[claim]:
			found = append(found, "two servers for one NodeClaim: "+entry.Server.Hostname)
		case entry.Event == upcloudtest.ServerCreated:
			hasServer[claim] = true
		}
	}
	return slices.Concat(found, a.exceededLimits(), a.unpausedLoop())
}

// unpausedLoop allows three servers, and one more for each pause that can have ended. A pause lasts ten minutes or more.
func (a *Auditor) unpausedLoop() (found []string) {
	looping := inPool(a.cloud.Ledger(upcloudtest.ServerCreated), LoopingPool)
	for i, entry := range looping {
		if i >= 3+int(entry.At.Sub(looping[0].At)/(10*time.Minute)) {
			found = append(found, "a purchase loop was not paused: "+entry.Server.Hostname)
		}
	}
	return found
}

// inPool returns all entries if pool is empty.
func inPool(entries []upcloudtest.Entry, pool string) []upcloudtest.Entry {
	return slices.DeleteFunc(entries, func(e upcloudtest.Entry) bool { return pool != "" && e.Server.Labels[LabelNodePool] != pool })
}

// Line is a line of a timeline.
func Line(at time.Time, text string) string { return at.Format("01-02 15:04:05.000 ") + text }

// Timeline merges the ledger with other lines, in the order of time.
func (a *Auditor) Timeline(others []string) string {
	lines := slices.Clone(others)
	for _, entry := range a.cloud.Ledger() {
		lines = append(lines, Line(entry.At, fmt.Sprintf("  %s %s %s %s", entry.Event, entry.Resource, entry.Server.Hostname, entry.Server.Plan.Name)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
