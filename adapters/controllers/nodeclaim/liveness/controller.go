// Package liveness replaces a server that does not become a working node after
// a launch or a reboot, and says how far it got. Core waits for most of these without a limit.
package liveness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// postponedRecheck is how soon a node is checked again if it is past its deadline but may not be repaired now.
const postponedRecheck = time.Minute

type Controller struct {
	clock      clock.Clock
	client     client.Reader
	terminator *nodeclaim.Terminator
	fleet      *fleet.Fleet
	health     *kube.Health
	snapshots  snapshot.Source
	toleration repair.Toleration
}

func NewController(
	clk clock.Clock, kubeClient client.Reader, terminator *nodeclaim.Terminator, ownServers *fleet.Fleet, health *kube.Health,
	snapshots snapshot.Source, toleration repair.Toleration,
) *Controller {
	return &Controller{clk, kubeClient, terminator, ownServers, health, snapshots, toleration}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.liveness").For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile waits for the NodeClaim's next deadline, and then checks its node.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	member, running := nodeclaim.Running(claim)
	if !running {
		return reconcile.Result{}, nil
	}
	startup := startupOf(claim)
	if startup.Initialized && !startup.Rebooting {
		c.terminator.RecordLaunchSuccess(ctx, claim)
	}
	goal, deadline := startup.Deadline(time.Duration(c.toleration))
	switch left := deadline.Sub(c.clock.Now()); {
	case goal == repair.NoGoal:
		return reconcile.Result{}, nil
	case left > 0:
		return reconcile.Result{RequeueAfter: left}, nil
	case goal == repair.Join:
		return reconcile.Result{}, c.handleFailedJoin(ctx, claim, member)
	}
	return c.checkNode(ctx, claim, goal)
}

func startupOf(claim *karpv1.NodeClaim) repair.Startup {
	startup := repair.Startup{
		Created:     claim.CreationTimestamp.Time,
		Registered:  nodeclaim.TrueSince(claim, karpv1.ConditionTypeRegistered),
		Initialized: nodeclaim.Initialized(claim),
		HasGPU:      hasGPUPlan(claim),
	}
	if reboot := nodeclaim.Condition(claim, karpv1.ConditionTypeRebooting); reboot != nil {
		startup.Rebooting = reboot.IsTrue()
		startup.RebootChanged = reboot.LastTransitionTime.Time
	}
	return startup
}

func hasGPUPlan(claim *karpv1.NodeClaim) bool { return claim.Labels[v1alpha2.LabelGPUCount] != "" }

// checkNode replaces no node that is marked do-not-repair, holds a local volume or is known to be stopped, and none during an outage.
func (c *Controller) checkNode(ctx context.Context, claim *karpv1.NodeClaim, goal repair.Goal) (reconcile.Result, error) {
	var node corev1.Node
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	current, err := c.snapshots(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	isKept := current.Check(protection.Repair, node.Name).Blocker.Blocks()
	_, isStopped := nodeclaim.StopOf(claim)
	switch outage, err := c.health.InOutage(ctx); {
	case err != nil:
		return reconcile.Result{}, err
	case outage, isKept, isStopped, node.Annotations[karpv1.DoNotRepairAnnotationKey] == "true", claim.Annotations[karpv1.DoNotRepairAnnotationKey] == "true":
		return reconcile.Result{RequeueAfter: postponedRecheck}, nil
	case goal == repair.RecoverFromReboot:
		return reconcile.Result{}, c.checkRebooted(ctx, claim, &node)
	}
	return reconcile.Result{}, c.checkInitialized(ctx, claim, &node)
}

func (c *Controller) handleFailedJoin(ctx context.Context, claim *karpv1.NodeClaim, member server.Member) error {
	var requests certificatesv1.CertificateSigningRequestList
	if err := c.client.List(ctx, &requests, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing certificate requests: %w", err)
	}
	progress := repair.Created
	if slices.ContainsFunc(requests.Items, func(r certificatesv1.CertificateSigningRequest) bool {
		return r.Spec.Username == nodeclaim.Requester(claim)
	}) {
		progress = repair.CertificateRequested
	} else if s, err := c.fleet.Get(ctx, member.Server); err == nil && s.State == server.Started {
		progress = repair.Started
	}
	return c.failLaunch(ctx, claim, "NodeDidNotJoin", progress, fmt.Sprintf(
		"Server %s did not join within %.0f minutes, and is replaced. It got as far as: %s; %s", member.Server, repair.JoinDeadline.Minutes(), progress, progress.Advice()))
}

func (c *Controller) checkInitialized(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) error {
	initialized := nodeclaim.Condition(claim, karpv1.ConditionTypeInitialized)
	switch {
	case kube.AwaitsCloudController(node):
		return c.failLaunch(ctx, claim, "NodeDidNotInitialize", repair.Registered, fmt.Sprintf(
			"Node %s never became usable, and is replaced. %s", node.Name, kube.CloudControllerLacksAccess()))
	case hasGPUPlan(claim) && !hasReportedGPU(node, initialized.IsTrue()):
		return c.failLaunch(ctx, claim, "GPUNotReported", repair.Registered, fmt.Sprintf(
			"Node %s reported no GPU within %.0f minutes, and is removed; check that the NVIDIA driver is installed and that the device plugin runs on it",
			node.Name, repair.GPUDeadline.Minutes()))
	case initialized.IsTrue():
		return nil
	}
	cause := "not yet checked"
	if initialized != nil {
		cause = initialized.Message
	}
	return c.failLaunch(ctx, claim, "NodeDidNotInitialize", repair.Registered, fmt.Sprintf(
		"Node %s never became usable (%s), and is replaced. It got as far as: %s; %s", node.Name, cause, repair.Registered, repair.Registered.Advice()))
}

// checkRebooted needs no disruption budget: the reboot already counts against it.
func (c *Controller) checkRebooted(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) error {
	if kube.IsReady(node) {
		return nil
	}
	if err := c.terminator.SkipDrain(ctx, claim); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.terminator.Delete(ctx, claim, "RebootDidNotHelp", fmt.Sprintf("Node %s is still not Ready after a reboot, and is replaced", node.Name))
}

func (c *Controller) failLaunch(ctx context.Context, claim *karpv1.NodeClaim, reason string, progress repair.Progress, message string) error {
	c.terminator.RecordLaunchFailure(ctx, claim, progress, message)
	return c.terminator.Delete(ctx, claim, reason, message)
}

// hasReportedGPU accepts any of NVIDIA's resources, because partitioned and shared GPUs have their own names.
// The kubelet reports a resource as zero while its plugin restarts. On an initialized node, that is not a failure.
func hasReportedGPU(node *corev1.Node, initialized bool) bool {
	for name, amount := range node.Status.Capacity {
		if strings.HasPrefix(string(name), "nvidia.com/") && (initialized || !amount.IsZero()) {
			return true
		}
	}
	return false
}
