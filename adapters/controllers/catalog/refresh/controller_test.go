package refresh

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestTheCatalogIsRefreshedEveryMinuteAndSoonerAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, api := testenv.Cloud(t, upcloudtest.Config{})
		controller := NewController(testenv.Catalog(t, api))
		cloud.Inject(upcloudtest.Fault{Operation: "getCluster", Status: http.StatusForbidden, Code: "FORBIDDEN", Times: 1})
		go func() {
			for t.Context().Err() == nil {
				result, _ := controller.Reconcile(t.Context())
				select {
				case <-t.Context().Done():
				case <-time.After(result.RequeueAfter):
				}
			}
		}()

		for _, want := range []time.Duration{time.Minute, 5 * time.Second, time.Minute} {
			began := time.Now()
			<-controller.Refreshed()
			assert.Equal(t, want, time.Since(began))
		}
	})
}
