package disruption_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreexpiration "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/expiration"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestWhatHappensToANodeAsItExpires(t *testing.T) {
	type environment = *coretest.Environment
	optOut := func(env environment) {
		env.Pool.Annotations = map[string]string{v1alpha2.AnnotationProtectWorkloads: "false"}
		env.Update(env.Pool)
	}
	localVolume := func(env environment) { env.Create(testenv.LocalVolume("a")) }
	for name, each := range map[string]struct {
		age      time.Duration
		isForced bool
		arrange  func(environment)
		want     string
	}{
		"young":                          {age: 7 * time.Hour, want: "runs"},
		"ahead of expireAfter":           {age: 8 * time.Hour, want: "drifts"},
		"long after it":                  {age: 100 * time.Hour, want: "drifts"},
		"forced, ahead of it":            {age: 9 * time.Hour, isForced: true, want: "drifts"},
		"forced":                         {age: 10 * time.Hour, isForced: true, want: "deleted"},
		"forced, with a refused token":   {10 * time.Hour, true, func(env environment) { env.RefusesToken = true }, "drifts"},
		"forced, with a local volume":    {10 * time.Hour, true, localVolume, "drifts"},
		"the same, after the grace time": {11 * time.Hour, true, localVolume, "deleted"},
		"opted out, ahead of it":         {9 * time.Hour, false, optOut, "runs"},
		"opted out":                      {10 * time.Hour, false, optOut, "deleted"},
	} {
		env := coretest.New(t)
		claim := env.AddNode("a", coretest.SmallPlan, each.age)
		claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("10h")
		if each.isForced {
			claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		}
		env.Update(claim)
		if each.arrange != nil {
			each.arrange(env)
		}
		expiration := disruption.NewExpiration(env.Clock, env.Client, env.Recorder, env.Snapshots, env.CircuitBreaker())
		ofCore := coreexpiration.NewController(env.Clock, env.Client, env.Provider)

		result, err := expiration.Expire(env.Context, claim, ofCore)

		require.NoError(t, err)
		got := "deleted"
		if env.Client.Get(env.Context, client.ObjectKeyFromObject(claim), claim) == nil {
			drifted, err := env.Provider.GetDriftStatus(env.Context, claim)
			require.NoError(t, err)
			got = map[string]string{"": "runs", "NodeExpiring": "drifts"}[string(drifted.Reason)]
			assert.Positive(t, result.RequeueAfter, name)
		}
		assert.Equal(t, each.want, got, name)
	}
}
