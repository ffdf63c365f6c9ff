package kubelet

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

func TestOnlyARequestWithAnUnknownTokenIsRepeated(t *testing.T) {
	for name, each := range map[string]struct {
		unknownFor int32
		requests   int32
		isExpected func(error) bool
	}{
		"known at once":  {0, 1, apierrors.IsForbidden},
		"known later":    {2, 3, apierrors.IsForbidden},
		"never accepted": {100, 6, apierrors.IsUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) <= each.unknownFor {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				w.WriteHeader(http.StatusForbidden)
			}))
			defer api.Close()

			_, err := RequestCertificate(t.Context(), &rest.Config{Host: api.URL}, "node")

			assert.True(t, each.isExpected(err), "unexpected error: %v", err)
			assert.Equal(t, each.requests, requests.Load())
		})
	}
}
