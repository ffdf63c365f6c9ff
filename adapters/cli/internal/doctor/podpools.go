package doctor

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// verdicts adds what the general checks find wrong with a NodePool or its NodeClass. They are not shown themselves.
func (c *checker) verdicts(ctx context.Context, pod *corev1.Pod, in *objects) (explain.Verdicts, error) {
	general := &checker{Config: c.Config}
	general.checkClasses(ctx, in)
	simulator, err := c.simulate(ctx, in)
	if err != nil {
		return nil, err
	}
	verdicts, err := simulator.Explain(core.WithView(ctx, core.View{SpendLimits: true}), pod)
	for _, pool := range in.pools {
		i := slices.IndexFunc(verdicts, func(v explain.Verdict) bool { return v.Pool == pool.Name && v.Stage > explain.Mismatched })
		if i >= 0 && len(general.checkPool(ctx, in, simulator, pool)) == 0 {
			verdicts[i].Stage = explain.Blocked
			verdicts[i].Problem = general.firstFailure("class "+pool.Spec.Template.Spec.NodeClassRef.Name, "pool "+pool.Name)
		}
	}
	slices.SortStableFunc(verdicts, func(a, b explain.Verdict) int { return cmp.Compare(b.Stage, a.Stage) })
	return verdicts, err
}

func (c *checker) firstFailure(checks ...string) advice.Problem {
	for _, f := range c.Findings {
		if f.Status == advice.Failed && slices.Contains(checks, f.Check) {
			return advice.Problem{Cause: f.Check + ": " + f.Detail, Fix: f.Fix}
		}
	}
	return advice.Problem{}
}

// addVerdicts takes them with the latest stage first.
func (c *checker) addVerdicts(verdicts explain.Verdicts) {
	for _, v := range verdicts {
		status := advice.Failed
		switch {
		case v.Stage == explain.Launchable:
			status = advice.Warning
		case verdicts[0].Stage == explain.Launchable:
			status = advice.Skipped
		}
		if v.Pool != "" {
			v.Field = "NodePool " + v.Pool
		}
		c.Add(status, podCheck, v.Problem)
	}
}
