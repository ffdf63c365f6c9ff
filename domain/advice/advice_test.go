package advice_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

func TestAProblemPrintsOnlyThePartsThatItHas(t *testing.T) {
	for want, problem := range map[string]advice.Problem{
		"spec.zone: it is wrong; remove it": {Field: "spec.zone", Cause: "it is wrong", Fix: "remove it"},
		"it is wrong; remove it":            {Cause: "it is wrong", Fix: "remove it"},
		"it is wrong":                       {Cause: "it is wrong"},
	} {
		assert.Equal(t, []string{want}, advice.Lines([]advice.Problem{problem}))
	}
}

func TestPunctuationInACauseIsNotMistakenForAFix(t *testing.T) {
	problem := advice.Problem{Cause: `key "a; b" is invalid`, Fix: "rename it"}
	assert.Equal(t, problem, advice.Of(problem))

	wrapped := fmt.Errorf("reading a file: %w", problem)
	assert.Equal(t, advice.Problem{Cause: wrapped.Error(), Err: wrapped}, advice.Of(wrapped))
	assert.ErrorIs(t, advice.Of(io.EOF), io.EOF)
}

func TestTheTokenIsNotBlamedForACallThatGotNoAnswer(t *testing.T) {
	for kind, want := range map[fault.Kind]string{fault.BadToken: "; check the token", fault.NotSent: "can be reached", fault.Outage: "can be reached"} {
		assert.ErrorContains(t, advice.Advise(&fault.Error{Kind: kind}, "check the token"), want, kind)
	}
}
