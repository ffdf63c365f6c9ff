package spelling_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
)

func TestOnlyACloseWordIsSuggested(t *testing.T) {
	for word, want := range map[string]string{
		"memroy": "did you mean memory?", "CPU": "did you mean cpu?", "bandwidth": "none", strings.Repeat("x", 1<<20): "none",
	} {
		assert.Equal(t, want, spelling.DidYouMean(word, []string{"cpu", "memory"}, "none"), "%.20s", word)
	}
}
