// Package takeover gives the NodeClaims that another provider launched the annotations
// that ours get at launch. It assumes that each node matches its NodeClass as that is now.
package takeover

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// retryInterval applies while the NodeClass is not Ready.
const retryInterval = 10 * time.Second

type Controller struct {
	writer        client.Writer
	recorder      events.Recorder
	instanceTypes *instancetype.Provider
	fleet         *fleet.Fleet
}

func NewController(writer client.Writer, recorder events.Recorder, instanceTypes *instancetype.Provider, servers *fleet.Fleet) *Controller {
	return &Controller{writer, recorder, instanceTypes, servers}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	needsTakeover := func(claim *karpv1.NodeClaim) bool {
		return claim.Status.ProviderID != "" && nodeclaim.IsFromAnotherProvider(claim)
	}
	return builder.ControllerManagedBy(m).Named("nodeclaim.takeover").
		For(&karpv1.NodeClaim{}, kube.Where(needsTakeover)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile skips a NodeClaim that is drifted or being deleted: its teardown finds the root disk by itself.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	member, running := nodeclaim.Running(claim)
	if !running || !nodeclaim.IsFromAnotherProvider(claim) || nodeclaim.WasDriftedBeforeTakeover(claim) {
		return reconcile.Result{}, nil
	}
	resolved, err := c.instanceTypes.ForNodeClaim(ctx, claim)
	if err != nil || !resolved.Class.Readiness().IsTrue() || !resolved.Set.Snapshot.DNS.Known() {
		return reconcile.Result{RequeueAfter: retryInterval}, nil //nolint:nilerr // The NodeClass's status reports the cause.
	}
	s, disk, err := c.fleet.TakeOver(ctx, member)
	if errors.Is(err, fault.NotFound) {
		return reconcile.Result{}, nil
	}
	if err != nil {
		c.recorder.Publish(kube.Warning(claim, "AdoptionFailed", "The node keeps running, but its takeover failed, will retry: "+err.Error()))
		return reconcile.Result{}, err
	}
	target := resolved.Set.DriftTarget()
	annotations := cloudprovider.Annotations(s, disk, resolved.Set.Offer(instancetype.PlanOfServer(s)), target.Hash(kube.PlanOf(claim.Labels)))
	annotations[v1alpha2.AnnotationAdoptedTemplate] = string(target.Template.ID)
	// The labels on the server are the other provider's, so we must not remove them later.
	delete(annotations, v1alpha2.AnnotationServerLabels)

	stored := claim.DeepCopy()
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
	if err := c.writer.Patch(ctx, claim, kube.LockedPatch(stored)); err != nil {
		return kube.RetryConflict(err)
	}
	c.recorder.Publish(takenOver(claim, resolved.Class, disk)...)
	return reconcile.Result{}, nil
}

func takenOver(claim *karpv1.NodeClaim, class *v1alpha2.UpCloudNodeClass, root server.Disk) []events.Event {
	all := []events.Event{kube.Normal(claim, "TakenOver", "The node was launched by another provider, and is taken over as it is")}
	if root.ID == "" {
		all = append(all, kube.Warning(claim, "RootDiskUnknown",
			"No disk of the server has the title of a root disk, so none will be deleted with it; delete it in UpCloud when the node is gone"))
	}
	if spec := class.Spec; len(spec.KubeletArgs)+len(spec.SSHKeys) > 0 || spec.UtilityNetworkAccess != nil {
		all = append(all, kube.Warning(class, "SettingsNowApply",
			"The provider that launched the running nodes ignored kubeletArgs, sshKeys and utilityNetworkAccess, and new nodes will get them; check their values"))
	}
	return all
}
