package cloudprovider_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheCauseOfADriftNamesTheEditedField(t *testing.T) {
	for want, c := range map[string]struct {
		reason string
		edit   func(*coretest.Environment)
	}{
		"spec.template.metadata.labels of NodePool default changed": {"NodePoolDrifted", func(env *coretest.Environment) {
			env.Pool.Spec.Template.Labels = map[string]string{"team": "web"}
		}},
		"spec.kubeletArgs of UpCloudNodeClass default changed": {"NodeClassDrifted", func(env *coretest.Environment) {
			env.Class.Spec.KubeletArgs = []v1alpha2.KubeletArg{{Key: "v", Value: "3"}}
		}},
		"spec.template.spec.requirements of NodePool default does not allow the node's " + v1alpha2.LabelFamily: {
			"RequirementsDrifted", func(env *coretest.Environment) {
				env.Pool.Spec.Template.Spec.Requirements = append(env.Pool.Spec.Template.Spec.Requirements, testenv.In(v1alpha2.LabelFamily, "STARTER"))
			},
		},
	} {
		env := coretest.New(t)
		claim := env.AddNode("a", coretest.SmallPlan, 0)
		claim.Annotations[karpv1.NodePoolHashAnnotationKey] = env.Pool.Hash()
		resolved, err := env.InstanceTypes.ForNodeClaim(env.Context, claim)
		require.NoError(t, err)
		hashes, isCurrent := cloudprovider.FieldHashes(resolved, claim)
		require.True(t, isCurrent)
		claim.Annotations[v1alpha2.AnnotationFieldHashes] = hashes

		c.edit(env)
		env.Update(env.Pool)
		env.Update(env.Class)
		resolved, err = env.InstanceTypes.ForNodeClaim(env.Context, claim)

		require.NoError(t, err)
		assert.Equal(t, want, cloudprovider.DriftCauseOf(resolved, claim, c.reason).Message)
	}
}
