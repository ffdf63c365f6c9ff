package state_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
)

func TestNullAndDamagedTextLeaveTheInitialValue(t *testing.T) {
	for text, isDamaged := range map[string]bool{`null`: false, `{"a":1,"b":"two"}`: true} {
		part := &state.Guarded[map[string]int]{Value: map[string]int{}}

		err := json.Unmarshal([]byte(text), part)

		assert.Equal(t, isDamaged, err != nil, text)
		assert.NotNil(t, part.Get(), text)
		assert.Empty(t, part.Get(), text)
	}
}
