package fault_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

func TestKindSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("launching: %w", &fault.Error{Kind: fault.SoldOut, Operation: "create server", Code: "GONE", Detail: "none left"})

	assert.Equal(t, fault.SoldOut, fault.KindOf(err))
	assert.True(t, fault.HadNoEffect(err))
	assert.False(t, fault.IsTransient(err))
	assert.EqualError(t, err, "launching: create server: none left (GONE)")
}

func TestUnclassifiedErrorMayHaveTakenEffect(t *testing.T) {
	assert.False(t, fault.HadNoEffect(errors.New("who knows")))
	assert.False(t, fault.HadNoEffect(fault.Outage))
	assert.True(t, fault.HadNoEffect(fault.NotSent))
}
