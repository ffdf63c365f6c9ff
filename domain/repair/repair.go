// Package repair decides when an unhealthy node is rebooted or replaced, and
// when so many nodes are unhealthy that the cause must be an outage.
package repair

import (
	"strings"
	"time"
)

// DefaultToleration is longer than a control-plane upgrade.
const DefaultToleration = 30 * time.Minute

// Toleration is how long a node may stay unhealthy.
type Toleration time.Duration

// Symptom is an unhealthy Node condition, written as type=status.
type Symptom string

// The symptoms. The last two appear only if node-problem-detector runs.
const (
	// NotReady is a kubelet that reports a fault.
	NotReady Symptom = "Ready=False"
	// Unreachable is an unreachable node: its kubelet no longer reports.
	Unreachable Symptom = "Ready=Unknown"
	// Deadlocked is a kernel in which the container runtime hangs.
	Deadlocked Symptom = "KernelDeadlock=True"
	// ReadOnlyDisk is a file system that the kernel has made read-only after errors.
	ReadOnlyDisk Symptom = "ReadonlyFilesystem=True"
)

// Condition returns the condition's type and status.
func (s Symptom) Condition() (conditionType, status string) {
	conditionType, status, _ = strings.Cut(string(s), "=")
	return conditionType, status
}

// Rule acts on a node that has shown a symptom for some time.
type Rule struct {
	Symptom Symptom
	After   time.Duration
	// Reboot restarts the server instead of replacing it.
	Reboot bool
	// DrainLimit bounds the eviction of the node's pods, which an unhealthy kubelet may never finish.
	DrainLimit time.Duration
}

// Rules returns the repair policy for a toleration. A reboot comes first: it
// fixes a hung kernel, kubelet or runtime, and the hour is paid for either way.
func Rules(toleration time.Duration) []Rule {
	rebootAfter := toleration - RebootTimeout(toleration)
	drain := min(toleration, 10*time.Minute)
	briefDrain := min(rebootAfter, time.Minute)
	return []Rule{
		{Symptom: NotReady, After: toleration, DrainLimit: drain},
		{Symptom: NotReady, After: rebootAfter, Reboot: true, DrainLimit: briefDrain},
		// An unreachable kubelet stops no pod, so there is nothing to wait for.
		{Symptom: Unreachable, After: toleration},
		{Symptom: Unreachable, After: rebootAfter, Reboot: true},
		// Karpenter replaces the node by itself if two reboots do not help.
		{Symptom: Deadlocked, After: rebootAfter, Reboot: true, DrainLimit: briefDrain},
		// A reboot would keep the disk.
		{Symptom: ReadOnlyDisk, After: toleration, DrainLimit: drain},
	}
}

// RebootTimeout is how long a rebooted node has to recover. It is what is left of the toleration.
func RebootTimeout(toleration time.Duration) time.Duration { return toleration / 3 * 2 }
