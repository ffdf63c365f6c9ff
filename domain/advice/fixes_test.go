package advice_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

func TestTheTokenIsNotBlamedForACallThatGotNoAnswer(t *testing.T) {
	for kind, want := range map[fault.Kind]string{fault.BadToken: "; check the token", fault.NotSent: "can be reached", fault.Outage: "can be reached"} {
		assert.ErrorContains(t, advice.Advise(&fault.Error{Kind: kind}, "check the token"), want, kind)
	}
}
