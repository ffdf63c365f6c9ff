package secret_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
)

func TestOnlyRevealShowsTheContent(t *testing.T) {
	text := secret.New("hunter2")
	holder := struct{ Exported, unexported secret.Text }{text, text}

	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		assert.NotContains(t, fmt.Sprintf(verb, holder), "hunter2", verb)
	}
	encoded, err := json.Marshal(holder)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Exported":"[redacted]"}`, string(encoded))
	assert.Equal(t, "hunter2", text.Reveal())
	assert.Empty(t, secret.Text{}.Reveal())
}
