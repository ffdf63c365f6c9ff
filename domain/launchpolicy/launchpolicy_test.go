package launchpolicy_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

func TestEachFailureHasAnOutcomeAndAnAction(t *testing.T) {
	assert.Equal(t, launchpolicy.Created, launchpolicy.OutcomeOf(nil))
	for action, failures := range map[launchpolicy.Action][]error{
		launchpolicy.TryNextPlan:    {fault.SoldOut, fault.OverQuota, fault.Invalid},
		launchpolicy.RetryPlan:      {fault.Busy},
		launchpolicy.AwaitServer:    {fault.Outage, io.ErrUnexpectedEOF},
		launchpolicy.PauseNodeClass: {fault.OutOfCredit, fault.NoAddress, fault.NoHost, fault.NoCredential, fault.NotSent, fault.BadToken, fault.Denied, fault.NotFound, fault.WrongState},
	} {
		for _, err := range failures {
			assert.Equal(t, action, launchpolicy.For(err).Action, err)
			assert.NotEmpty(t, launchpolicy.For(err).Fix, err)
			assert.Equal(t, action == launchpolicy.AwaitServer, launchpolicy.OutcomeOf(err) == launchpolicy.Unknown, err)
		}
	}
}

func TestOnlyARejectionThatQuotaCannotExplainMakesAPlanUnavailable(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"sold out":                   {fault.SoldOut, true},
		"a limit that the plan uses": {&fault.Error{Kind: fault.OverQuota, Limit: "cores"}, false},
		"an unknown limit":           {&fault.Error{Kind: fault.OverQuota}, true},
		"no credit":                  {fault.OutOfCredit, false},
	} {
		assert.Equal(t, c.want, launchpolicy.MakesPlanUnavailable(c.err, quota.Amounts{quota.Cores: 2}), name)
	}
}

func TestInvalidRequestsPointToTheNodeClassOnlyIfTwoPlansFailAndNoneWorks(t *testing.T) {
	one := launchpolicy.Rejections{{Plan: "a", Err: fault.Invalid}, {Plan: "b", Err: fault.SoldOut}}
	two := append(one, launchpolicy.Rejection{Plan: "c", Err: fault.Invalid}) //nolint:gocritic // A second list is wanted.

	require.NoError(t, one.NodeClassError())
	assert.Equal(t, []string{"a"}, one.InvalidPlans(launchpolicy.Rejected))
	require.ErrorIs(t, two.NodeClassError(), fault.Invalid)
	assert.Empty(t, two.InvalidPlans(launchpolicy.Rejected))
	assert.Equal(t, []string{"a", "c"}, two.InvalidPlans(launchpolicy.Created))
}

func TestThreeNodesThatFailInARowPauseTheNodeClass(t *testing.T) {
	// A letter is the NodeClaim whose node fails. "+" is a node that starts, and "-" one that started before the failures.
	for steps, paused := range map[string]bool{"ab": false, "abc": true, "abb": false, "ab+c": false, "ab-c": true, "abc+": true, "a+bcd": true} {
		began := time.Unix(1e9, 0)
		now := began
		var history launchpolicy.History
		for _, step := range steps {
			now = now.Add(time.Second)
			switch step {
			case '+':
				history = history.NodeStarted(now)
			case '-':
				history = history.NodeStarted(began)
			default:
				history = history.NodeFailed(string(step), "no kubelet", now)
			}
		}
		assert.Equal(t, paused, history.Active(now), steps)
		assert.False(t, history.Expired(now.Add(23*time.Hour)), steps)
		assert.True(t, history.Expired(now.Add(25*time.Hour)), steps)
	}
}
