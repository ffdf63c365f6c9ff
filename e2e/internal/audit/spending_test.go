package audit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneReplacementMayExceedALimit(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct {
		billed []billedServer
		cents  float64
	}{
		"no server is a replacement":        {[]billedServer{{"a", 2, ""}, {"b", 3, ""}, {"c", 3, ""}}, 3},
		"two servers replace two":           {[]billedServer{{"a", 3, ""}, {"b", 3, ""}, {"c", 2, "a,b"}, {"d", 2, "a,b"}}, 4},
		"they cost more than the old ones":  {[]billedServer{{"a", 2, ""}, {"b", 2, ""}, {"c", 3, "a,b"}, {"d", 3, "a,b"}}, 4},
		"two replacements are not added up": {[]billedServer{{"a", 3, ""}, {"b", 3, ""}, {"c", 2, "a"}, {"d", 2, "b"}}, 3},
	} {
		assert.InDelta(t, each.cents, largestReplacement(each.billed), 0, name)
	}
}
