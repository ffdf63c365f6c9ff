package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
)

const clusterID = "0dca7a18-98e1-4e2d-aea5-ef5dd5fa450e"

type env = map[string]string

func load(changes env) (config.Settings, error) {
	variables := env{"UPCLOUD_TOKEN": "ucat_secret", "UPCLOUD_KUBERNETES_CLUSTER_ID": clusterID}
	maps.Copy(variables, changes)
	return config.Load(func(name string) string { return variables[name] })
}

func TestDefaultsAndNormalizedValues(t *testing.T) {
	settings, err := load(env{"UPCLOUD_TOKEN": "\ufeffucat_secret\r\n", "UPCLOUD_KUBERNETES_CLUSTER_ID": " " + strings.ToUpper(clusterID)})

	require.NoError(t, err)
	assert.Equal(t, "ucat_secret", settings.Token().Reveal())
	assert.Equal(t, []any{clusterID, "https://api.upcloud.com/1.3", join.Auto, 30 * time.Minute},
		[]any{string(settings.ClusterID), settings.APIURL, settings.JoinMethod, time.Duration(settings.RepairToleration)})
}

func TestEachBadValueGetsOneLineThatNamesItsVariable(t *testing.T) {
	for name, values := range map[string][]string{
		"UPCLOUD_TOKEN":                 {"", `"ucat_secret"`, "Bearer ucat_secret", "ucat_secret\nX-Header: 1", strings.Repeat("a", 5000)},
		"UPCLOUD_KUBERNETES_CLUSTER_ID": {"", "ucat_secret", "../account"},
		"UPCLOUD_TEMPLATE_UUID":         {"UpCloud K8s 1.35"},
		"UPCLOUD_REPAIR_TOLERATION":     {"30", "-1m", "0s"},
		"UPCLOUD_BILLING_PERIOD":        {"60", "-1h"},
		"UPCLOUD_NODECLAIM_TTL":         {"50"},
		"UPCLOUD_QUOTA_RESERVE":         {"ucat_secret=1", "cores", "cores=-1", "cores=1Gi", "cores=1,cores=2"},
		"UPCLOUD_JOIN_METHOD":           {"kubeadm"},
		"UPCLOUD_API_URL":               {"http://example.com/1.3", "http://127.0.0.1.example.com/1.3", "https://example.com", "example.com/1.3", "https://u:ucat_secret@example.com/1.3"},
		"CLUSTER_ENDPOINT":              {"example.com:6443", "http://example.com"},
	} {
		for _, value := range values {
			_, err := load(env{name: value})
			require.Error(t, err, "%s=%s", name, value)
			assert.Regexp(t, "^"+name+" [^\n]+; [^\n]+$", err.Error())
			assert.NotContains(t, err.Error(), "ucat_secret")
		}
	}
}

func TestPlainHTTPIsAllowedForLoopback(t *testing.T) {
	for _, url := range []string{"http://127.0.0.1:8000/1.3", "http://localhost/1.3/", "http://[::1]:1/1.3"} {
		_, err := load(env{"UPCLOUD_API_URL": url})
		require.NoError(t, err, url)
	}
}

func TestTokenFileIsReloadedAndDecoded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	fromFile := env{"UPCLOUD_TOKEN": "", "UPCLOUD_TOKEN_FILE": path}
	_, err := load(fromFile)
	require.ErrorContains(t, err, "UPCLOUD_TOKEN_FILE names a file that cannot be read (no such file or directory)")

	require.NoError(t, os.WriteFile(path, []byte("ucat_first"), 0o600))
	_, err = load(env{"UPCLOUD_TOKEN_FILE": path})
	require.ErrorContains(t, err, "are both set")
	settings, err := load(fromFile)
	require.NoError(t, err)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("ucat_wide\r\n")
	require.NoError(t, err)
	for _, step := range [][2]string{{"\ufeffucat_bom\r\n\r\n", "ucat_bom"}, {utf16, "ucat_wide"}, {"", "ucat_wide"}, {"ucat_last\n", "ucat_last"}} {
		require.NoError(t, os.WriteFile(path, []byte(step[0]), 0o600))
		assert.Equal(t, step[1], settings.Token().Reveal())
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	_, _ = config.Load(func(name string) string {
		assert.Contains(t, string(manual), "`"+name+"`")
		return ""
	})
}

func FuzzSettingsNeverQuoteAValue(f *testing.F) {
	f.Add("https://[::1")
	f.Add("9999999999999999999h")
	f.Fuzz(func(t *testing.T, value string) {
		_, err := config.Load(func(name string) string {
			if name == "UPCLOUD_TOKEN_FILE" {
				return ""
			}
			return value + "MARKER"
		})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "MARKER")
	})
}
