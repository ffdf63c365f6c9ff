package core

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

var globals sync.Once

// SetGlobals tells Karpenter core about UpCloud. Core keeps these in unlocked
// package variables, so call it before anything else of core's.
func SetGlobals() {
	globals.Do(func() {
		v1alpha2.AddToScheme(scheme.Scheme)

		karpv1.WellKnownLabels.Insert(
			v1alpha2.LabelFamily, v1alpha2.LabelCPU, v1alpha2.LabelMemory, v1alpha2.LabelStorageSize,
			v1alpha2.LabelGPUCount, v1alpha2.LabelGPUModel, v1alpha2.LabelValueForMoney, v1alpha2.LabelNodeClass,
		)
		// A misspelt key in our domain is then an error, and not a custom label that every plan matches.
		karpv1.RestrictedLabelDomains.Insert(v1alpha2.Group)
		// UpCloud's CSI driver pins a volume to its zone under this bare key.
		karpv1.NormalizedLabels["region"] = corev1.LabelTopologyZone

		// Core treats any unknown taint as permanent, finds that the
		// pending pod cannot use the new node, and launches another every ten seconds.
		scheduling.KnownEphemeralTaintKeyPrefixes = append(scheduling.KnownEphemeralTaintKeyPrefixes,
			"node.cilium.io/", corev1.TaintNodeNetworkUnavailable)

		// The first default applies if FEATURE_GATES names other gates, and the second if it is unset.
		options.NodeRepairFeatureGate.Default = true
		for i, gate := range options.KarpenterFeatureGates {
			if gate.Name == options.NodeRepairFeatureGate.Name {
				options.KarpenterFeatureGates[i].Default = true
			}
		}
	})
}
