package nodeclass

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// CheckUsable says why the NodeClass of that name launches nothing. An empty NodeClass is one that does not exist.
// It returns nil for one whose latest change has not been checked yet.
func CheckUsable(name string, class *v1alpha2.UpCloudNodeClass) error {
	switch ready := class.Readiness(); {
	case class.Name == "":
		return fmt.Errorf("UpCloudNodeClass %s does not exist", name)
	case !class.DeletionTimestamp.IsZero():
		return fmt.Errorf("UpCloudNodeClass %s is being deleted", name)
	case ready != nil && !ready.IsTrue():
		return fmt.Errorf("UpCloudNodeClass %s is not ready: %s", name, ready.Message)
	}
	return nil
}

// Resolved returns the resolved values in a NodeClass's status.
func Resolved(status v1alpha2.UpCloudNodeClassStatus) nodeclass.Resolved {
	return nodeclass.Resolved{Template: decodeTemplate(status.Template), GPUTemplate: decodeTemplate(status.GPUTemplate), ServerGroupID: status.ServerGroupUUID}
}

// SetResolved is the inverse of Resolved.
func SetResolved(status *v1alpha2.UpCloudNodeClassStatus, resolved nodeclass.Resolved) {
	status.Template = encodeTemplate(resolved.Template)
	status.GPUTemplate = encodeTemplate(resolved.GPUTemplate)
	status.ServerGroupUUID = resolved.ServerGroupID
}

func decodeTemplate(t *v1alpha2.Template) cluster.Template {
	if t == nil {
		return cluster.Template{}
	}
	// Only a template that passed every check is ever stored.
	return cluster.Template{
		ID: cluster.TemplateID(t.UUID), Title: t.Title, SizeGB: t.Size, Public: t.Zone == "", Zone: t.Zone, Tier: plan.Tier(t.Tier), RunsCloudInit: true,
	}
}

func encodeTemplate(t cluster.Template) *v1alpha2.Template {
	if t.ID == "" {
		return nil
	}
	return &v1alpha2.Template{UUID: string(t.ID), Title: t.Title, Size: t.SizeGB, Zone: t.Zone, Tier: string(t.Tier)}
}

// ObservedCapacity returns what the NodeClass's nodes have reported.
func ObservedCapacity(status v1alpha2.UpCloudNodeClassStatus) capacity.Observed {
	bySize := capacity.Observed{}
	for _, observed := range status.ObservedCapacity {
		bySize[capacity.Size{Resource: capacity.Resource(observed.Resource), Nominal: observed.NominalBytes}] = observed.ReportedBytes
	}
	return bySize
}

// EncodeObservedCapacity is the inverse of ObservedCapacity.
func EncodeObservedCapacity(bySize capacity.Observed) []v1alpha2.ObservedCapacity {
	var observed []v1alpha2.ObservedCapacity
	for size, reported := range bySize {
		observed = append(observed, v1alpha2.ObservedCapacity{Resource: string(size.Resource), NominalBytes: size.Nominal, ReportedBytes: reported})
	}
	slices.SortFunc(observed, func(a, b v1alpha2.ObservedCapacity) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.NominalBytes, b.NominalBytes))
	})
	return observed
}

// Version identifies the current generation of a NodeClass.
func Version(class *v1alpha2.UpCloudNodeClass) nodeclass.Version {
	return nodeclass.Version{UID: string(class.UID), Generation: class.Generation}
}
