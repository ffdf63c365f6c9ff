package launch_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestALaunchSurvivesAnErrorOrACrashAroundEveryCall(t *testing.T) {
	const lag = server.MaxListingDelay - time.Second
	for name, arrange := range map[string]func(*upcloudtest.Cloud){
		"plain":           func(*upcloudtest.Cloud) {},
		"listings lag":    func(c *upcloudtest.Cloud) { c.SetListingLag(lag) },
		"a plan sold out": func(c *upcloudtest.Cloud) { c.SetListingLag(lag); c.SetSoldOut(plans[0], true) },
		"a lost reply": func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "createServer", Drop: true, AfterEffect: true, Times: 1})
		},
		"a lost create request": func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "createServer", Drop: true, Times: 1})
		},
		"a rejected create request": func(c *upcloudtest.Cloud) {
			c.Inject(upcloudtest.Fault{Operation: "createServer", Status: 402, Code: "INSUFFICIENT_CREDITS", Times: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.ForEachFault(t, func(t *testing.T, injector *testenv.FaultInjector) {
				env := newEnvironment(t)
				arrange(env.cloud)
				faulty := testenv.FaultyPorts{FaultInjector: injector, Client: env.client, Attempts: env.Attempts, Credentials: env.tokens}
				env.Servers = faulty
				env.Attempts = faulty
				env.Credentials = faulty

				result, err := env.launch(t)
				for tries := 0; err != nil; tries++ {
					require.Less(t, tries, 20, "still failing: %v", err)
					if injector.Restart() {
						env.Unavailable = &catalog.UnavailableOfferings{}
					} else if errors.Is(err, launch.ErrBlocked) || errors.Is(err, launch.ErrNoPlan) {
						require.Empty(t, env.cloud.Servers(), "Karpenter deletes the NodeClaim after this error")
					}
					time.Sleep(time.Second << min(tries, 6))
					result, err = env.launch(t)
				}

				require.Len(t, env.cloud.Servers(), 1)
				made := env.cloud.Servers()[0]
				assert.Equal(t, []string{made.UUID, made.RootDisk.UUID}, []string{string(result.Server.ID), string(result.RootDisk.ID)})
				assert.Len(t, env.cloud.Storages(), 1)
				assert.Contains(t, made.UserData, result.Attempt.TokenID+".", "the NodeClaim must name the token that its server holds")
				assert.Contains(t, env.tokens.Live(), result.Attempt.TokenID)
			})
		})
	}
}
