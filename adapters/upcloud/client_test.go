package upcloud_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

var claim = server.Claim{Name: "default-x7k2p", UID: "3f9a1c2e-0000-4000-8000-000000000000"}

func runWithSynctest(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestCreateSendsTheWholeSpec(t *testing.T) {
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	spec := testenv.Spec(claim)
	spec.Disk = plan.Disk{SizeGB: 77, Tier: plan.MaxIOPS, Encrypted: true}
	spec.Interfaces = server.Interfaces{Utility: true}
	spec.GroupID = cloud.AddServerGroup()
	spec.SSHKeys = []string{"ssh-ed25519 AAAA"}
	spec.UserData = secret.New("#cloud-config\n")

	_, err := client.CreateServer(t.Context(), spec)

	require.NoError(t, err)
	got := cloud.Servers()[0]
	assert.Equal(t, []any{spec.Hostname, spec.Plan, spec.GroupID, spec.SSHKeys, "#cloud-config\n"}, []any{got.Hostname, got.Plan.Name, got.Group, got.SSHKeys, got.UserData})
	assert.Equal(t, []any{77, "maxiops", true}, []any{got.RootDisk.SizeGB, got.RootDisk.Tier, got.RootDisk.Encrypted})
	assert.Equal(t, []bool{true, true, false}, []bool{got.Address("private").IsValid(), got.Address("utility").IsValid(), got.Address("public").IsValid()})
}

func TestCreateIsNeverRetried(t *testing.T) {
	for name, injected := range map[string]upcloudtest.Fault{
		"500":       {Status: 500, Code: "GENERAL_FAILURE"},
		"429":       {Status: 429, Code: "TOO_MANY_REQUESTS", RetryAfter: "1"},
		"dropped":   {Drop: true},
		"late":      {Delay: time.Hour},
		"truncated": {Truncate: true},
		"empty":     {Body: "{}"},
	} {
		runWithSynctest(t, name, func(t *testing.T) {
			cloud, client := testenv.Cloud(t, upcloudtest.Config{})
			injected.AfterEffect = true
			injected.Times = 1
			cloud.Inject(injected)

			_, err := client.CreateServer(t.Context(), testenv.Spec(claim))

			require.ErrorIs(t, err, fault.Outage)
			assert.Len(t, cloud.Servers(), 1)
			assert.NotContains(t, err.Error(), upcloudtest.Password)
		})
	}
}

func TestCreateReportsNotSentOnDialError(t *testing.T) {
	client := clientOf(t, func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: net.ErrClosed} })
	_, err := client.CreateServer(t.Context(), testenv.Spec(claim))
	require.ErrorIs(t, err, fault.NotSent)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	calls := 0
	client := clientOf(t, func(*http.Request) (*http.Response, error) {
		calls++
		response := newResponse(http.StatusTemporaryRedirect, nil)
		response.Header = http.Header{"Location": {"http://127.0.0.2/"}}
		return response, nil
	})
	_, createErr := client.CreateServer(t.Context(), testenv.Spec(claim))
	_, listErr := client.ListPlans(t.Context())
	require.ErrorIs(t, createErr, fault.Outage)
	require.ErrorIs(t, listErr, fault.Outage)
	assert.Equal(t, 2, calls)
}

func TestReadsAreRetriedAFewTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		cloud.Inject(upcloudtest.Fault{Drop: true, Times: 1})
		cloud.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR", Times: 2})
		_, err := client.ListPlans(t.Context())
		require.NoError(t, err)

		cloud.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR"})
		_, err = client.ListPlans(t.Context())
		require.ErrorIs(t, err, fault.Outage)
		assert.Len(t, cloud.Calls(), 8)
	})
}

func TestRetryAfterDelaysEveryCall(t *testing.T) {
	// A synctest bubble starts at midnight on 1 January 2000.
	for _, header := range []string{"20", "Sat, 01 Jan 2000 00:00:20 GMT"} {
		runWithSynctest(t, header, func(t *testing.T) {
			cloud, client := testenv.Cloud(t, upcloudtest.Config{})
			cloud.Inject(upcloudtest.Fault{Status: 429, Code: "TOO_MANY_REQUESTS", RetryAfter: header, Times: 1})
			var first sync.WaitGroup
			first.Go(func() {
				_, err := client.ListPlans(t.Context())
				assert.NoError(t, err)
			})
			synctest.Wait()

			_, err := client.CreateServer(t.Context(), testenv.Spec(claim))

			require.NoError(t, err)
			first.Wait()
			calls := cloud.Calls()
			require.Len(t, calls, 3)
			assert.Equal(t, 20*time.Second, calls[1].At.Sub(calls[0].At))
		})
	}
}

func TestLongRetryAfterFailsCallsImmediatelyAndIsCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		cloud.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR", RetryAfter: "999999", Times: 1})
		_, err := client.ListPlans(t.Context())
		require.ErrorContains(t, err, "Retry-After")

		_, err = client.CreateServer(t.Context(), testenv.Spec(claim))
		require.ErrorIs(t, err, fault.NotSent)
		time.Sleep(5 * time.Minute)
		_, err = client.ListPlans(t.Context())
		require.NoError(t, err)
	})
}

func TestCallsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		for range 440 {
			_, err := client.GetCluster(t.Context(), upcloudtest.ClusterID)
			require.NoError(t, err)
		}
		calls := cloud.Calls()
		assert.InDelta(t, 2, calls[439].At.Sub(calls[0].At).Seconds(), 0.01, "400 at once, then 20 a second")
	})
}

func TestListingsArePagedAndComplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := testenv.Cloud(t, upcloudtest.Config{})
		wanted := server.Labels{"team": "a&b=c, d"}
		for i := range 1001 {
			cloud.AddServer(fmt.Sprint("ours", i), wanted)
		}
		cloud.AddServer("matched-loosely", map[string]string{"team": "A&B=C, D"})
		for i := range 150 {
			cloud.AddTemplate(upcloudtest.Template{Title: fmt.Sprint(i)})
		}

		servers, err := client.ListServers(t.Context(), wanted)
		require.NoError(t, err)
		assert.Len(t, servers, 1001)
		templates, err := client.ListTemplates(t.Context())
		require.NoError(t, err)
		assert.Len(t, templates, 153)

		cloud.Inject(upcloudtest.Fault{Operation: "listServers", Skip: 1, Status: 500, Code: "GENERAL_FAILURE"})
		servers, err = client.ListServers(t.Context(), wanted)
		require.Error(t, err)
		assert.Empty(t, servers)
	})
}

func TestResponseWithoutAListIsAnError(t *testing.T) {
	for _, body := range []string{`{}`, `null`, `{"servers":{}}`, `{"servers":{"server":[{}]}}`, `<html>`, ``, strings.Repeat(" ", 16<<20) + `{"servers":{"server":[]}}`} {
		client := clientOf(t, func(*http.Request) (*http.Response, error) { return newResponse(http.StatusOK, []byte(body)), nil })
		_, err := client.ListServers(t.Context(), nil)
		require.ErrorIs(t, err, fault.Outage, "%.30s", body)
	}
}

func TestErrorsAreClassifiedByStatusAndCode(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   fault.Kind
	}{
		{409, "SERVER_RESOURCES_UNAVAILABLE", fault.SoldOut}, {409, "STORAGE_RESOURCES_UNAVAILABLE", fault.SoldOut},
		{409, "SERVER_CREATING_LIMIT_REACHED", fault.Busy}, {409, "LABEL_LIMIT_REACHED", fault.Invalid},
		{409, "SERVER_STATE_ILLEGAL", fault.WrongState}, {409, "METADATA_DISABLED_ON_CLOUD-INIT", fault.Invalid},
		{403, "SERVER_CORE_LIMIT_REACHED", fault.OverQuota}, {403, "SOMETHING_NEW_LIMIT_REACHED", fault.OverQuota},
		{403, "PLAN_CORE_NUMBER_ILLEGAL", fault.Invalid}, {403, "STORAGE_FORBIDDEN", fault.Invalid}, {403, "SERVER_FORBIDDEN", fault.Denied},
		{402, "INSUFFICIENT_CREDITS", fault.OutOfCredit}, {401, "AUTHENTICATION_FAILED", fault.BadToken},
		{404, "STORAGE_NOT_FOUND", fault.Invalid}, {400, "HOSTNAME_INVALID", fault.Invalid}, {404, "", fault.Outage},
		{409, "SERVER_RESOURCES_UNAVAILABLE_FOR_STRICT_AA", fault.NoHost}, {409, "IP_ADDRESS_RESOURCES_UNAVAILABLE", fault.NoAddress},
		{400, "", fault.Invalid}, {413, "", fault.Invalid}, {502, "", fault.Outage},
	} {
		for _, format := range []string{`{"error":{"error_code":"%s"}}`, `{"type":"https://example.com/errors#ERROR_%s"}`} {
			client := clientOf(t, func(*http.Request) (*http.Response, error) {
				return newResponse(c.status, fmt.Appendf(nil, format, c.code)), nil
			})
			_, err := client.CreateServer(t.Context(), server.Spec{})
			assert.Equal(t, c.want, fault.KindOf(err), "%d %s", c.status, c.code)
		}
	}
}

func TestAMessageThatQuotesASecretIsWithheld(t *testing.T) {
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	spec := testenv.Spec(claim)
	spec.UserData = secret.New("token: abcdef.0123456789abcdef\n")
	for _, quoted := range []string{"0123456789abcdef", cloud.Token()} {
		cloud.Inject(upcloudtest.Fault{Status: 400, Code: "USER_DATA_INVALID", Message: "Bad value '" + quoted + "'", Times: 1})
		_, err := client.CreateServer(t.Context(), spec)
		require.ErrorContains(t, err, "USER_DATA_INVALID")
		assert.NotContains(t, err.Error(), quoted)
	}
}

func FuzzErrorBodiesGiveOneShortLine(f *testing.F) {
	f.Add(409, []byte(`{"error":{"error_code":"X","error_message":"a\nb ucat_test"}}`))
	f.Add(404, []byte(`{"type":"#ERROR_","title":7}`))
	f.Add(404, bytes.Repeat([]byte("["), 1000))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		if status < 300 || status > 599 {
			t.Skip("not an error status")
		}
		client := clientOf(t, func(*http.Request) (*http.Response, error) { return newResponse(status, body), nil })
		_, err := client.CreateServer(t.Context(), server.Spec{})
		require.Error(t, err)
		assert.Less(t, len(err.Error()), 500)
		assert.NotContains(t, err.Error(), "\n")
		assert.NotContains(t, err.Error(), "ucat_test")
	})
}
