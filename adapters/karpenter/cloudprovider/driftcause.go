package cloudprovider

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

var revisionSuffix = regexp.MustCompile(`@[^,]*`)

type recorded struct {
	NodeClass drift.FieldHashes `json:"nodeClass,omitempty"`
	NodePool  drift.FieldHashes `json:"nodePool,omitempty"`
}

// FieldHashes returns the value of v1alpha2.AnnotationFieldHashes. It reports false unless the NodeClaim was launched with today's NodeClass and NodePool.
func FieldHashes(resolved instancetype.Resolved, claim *karpv1.NodeClaim) (_ string, isCurrent bool) {
	target := resolved.Set.DriftTarget()
	launched := kube.PlanOf(claim.Labels)
	if resolved.Pool == nil || claim.Annotations[karpv1.NodePoolHashAnnotationKey] != resolved.Pool.Hash() ||
		claim.Annotations[v1alpha2.AnnotationHash] != target.Hash(launched) {
		return "", false
	}
	text, _ := json.Marshal(recorded{NodeClass: target.FieldHashes(launched), NodePool: poolHashes(resolved.Pool)}) //nolint:errchkjson // Maps of strings always encode.
	return string(text), true
}

// poolHashes applies core's hash to one field at a time.
func poolHashes(pool *karpv1.NodePool) drift.FieldHashes {
	type (
		template = karpv1.NodeClaimTemplate
		spec     = karpv1.NodeClaimTemplateSpec
	)
	hashOf := func(t template) string { return (&karpv1.NodePool{Spec: karpv1.NodePoolSpec{Template: t}}).Hash() }
	whole := pool.Spec.Template
	unset := hashOf(template{})
	hashes := drift.FieldHashes{}
	for path, part := range map[string]template{
		"metadata.labels":             {ObjectMeta: karpv1.ObjectMeta{Labels: whole.Labels}},
		"metadata.annotations":        {ObjectMeta: karpv1.ObjectMeta{Annotations: whole.Annotations}},
		"spec.taints":                 {Spec: spec{Taints: whole.Spec.Taints}},
		"spec.startupTaints":          {Spec: spec{StartupTaints: whole.Spec.StartupTaints}},
		"spec.nodeClassRef":           {Spec: spec{NodeClassRef: whole.Spec.NodeClassRef}},
		"spec.terminationGracePeriod": {Spec: spec{TerminationGracePeriod: whole.Spec.TerminationGracePeriod}},
		"spec.expireAfter":            {Spec: spec{ExpireAfter: whole.Spec.ExpireAfter}},
	} {
		if hash := hashOf(part); hash != unset {
			hashes["spec.template."+path] = hash
		}
	}
	return hashes
}

// DriftCause is why a NodeClaim has drifted.
type DriftCause struct {
	// Fields holds paths in the NodeClass or the NodePool. It is empty if no field of theirs is the cause.
	Fields  []string
	Message string
}

// DriftCauseOf explains the reason of a Drifted condition. The NodeClaim must have a NodePool.
func DriftCauseOf(resolved instancetype.Resolved, claim *karpv1.NodeClaim, reason string) DriftCause {
	var before recorded
	_ = json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationFieldHashes]), &before) // Without it, no single field is named.
	class := v1alpha2.Kind + " " + resolved.Class.Name
	pool := "NodePool " + resolved.Pool.Name
	planName := claim.Labels[corev1.LabelInstanceTypeStable]
	switch reason {
	case string(claimdisruption.NodePoolDrifted):
		return changed(pool, "spec.template", before.NodePool, poolHashes(resolved.Pool))
	case string(drift.ClassChanged):
		return changed(class, "spec", before.NodeClass, resolved.Set.DriftTarget().FieldHashes(kube.PlanOf(claim.Labels)))
	case string(claimdisruption.RequirementsDrifted):
		const path = "spec.template.spec.requirements"
		return DriftCause{[]string{path}, fmt.Sprintf("%s of %s does not allow the node's %s", path, pool, strings.Join(unmetKeys(resolved.Pool, claim), ", "))}
	case string(drift.PlanFilteredOut):
		return DriftCause{[]string{"spec.planFilter"}, fmt.Sprintf("spec.planFilter of %s leaves out %s", class, planName)}
	case string(drift.TemplateChanged):
		if resolved.Class.Spec.TemplateUUID != "" {
			return DriftCause{[]string{"spec.templateUUID"}, "spec.templateUUID of " + class + " changed"}
		}
		return DriftCause{[]string{"status.template"}, fmt.Sprintf("the boot template of %s is now %s", class, resolved.Set.Inputs.Template.ID)}
	case string(drift.Expiring):
		return DriftCause{Message: "it reaches its expireAfter at " + claim.Annotations[v1alpha2.AnnotationExpiresAt]}
	case string(drift.NoRoomForDaemonSet):
		names := revisionSuffix.ReplaceAllString(claim.Annotations[v1alpha2.AnnotationNoRoomFor], "")
		return DriftCause{Message: "it has no room for the pod of DaemonSet " + names}
	case string(claimdisruption.InstanceTypeNotFound):
		return DriftCause{Message: planName + " is no longer offered"}
	}
	return DriftCause{Message: reason}
}

// changed names the parent field if the hashes do not show which of its fields changed.
func changed(object, parent string, before, now drift.FieldHashes) DriftCause {
	paths := before.ChangedIn(now)
	if len(before) == 0 || len(paths) == 0 {
		paths = []string{parent}
	}
	return DriftCause{paths, strings.Join(paths, ", ") + " of " + object + " changed"}
}

func unmetKeys(pool *karpv1.NodePool, claim *karpv1.NodeClaim) (keys []string) {
	own := scheduling.NewLabelRequirements(claim.Labels)
	for key, requirement := range scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...) {
		if own.Compatible(scheduling.NewRequirements(requirement)) != nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
