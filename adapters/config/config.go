// Package config reads the provider's settings from the environment.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

const (
	defaultAPIURL      = "https://api.upcloud.com/1.3"
	defaultOrphanGrace = 5 * time.Minute
)

// Settings are the provider's own. Karpenter core reads its own flags and variables.
type Settings struct {
	// Token returns the current API token.
	Token            func() secret.Text
	APIURL           string
	ClusterID        cluster.ID
	Template         cluster.TemplateID
	ClusterEndpoint  catalog.Endpoint
	JoinMethod       join.Method
	RepairToleration repair.Toleration
	OrphanGrace      server.GracePeriod
	Hold             billing.Hold
	ClaimTTL         billing.TTL
	QuotaReserve     quota.Amounts
	SpendLimit       spend.Limit
}

// Load reads every setting, and reports all problems together, one per line.
// It never quotes a value: a token pasted into the wrong variable would be logged.
func Load(getenv func(string) string) (Settings, error) { return (&reader{getenv: getenv}).settings() }

// LoadOptional is Load for commands that do not require the token or the cluster ID. Token is nil if there is none.
func LoadOptional(getenv func(string) string) (Settings, error) {
	return (&reader{getenv: getenv, optional: true}).settings()
}

func (r *reader) settings() (Settings, error) {
	settings := Settings{
		Token:            r.token(),
		ClusterID:        cluster.ID(r.uuid("UPCLOUD_KUBERNETES_CLUSTER_ID", !r.optional, "set it to the cluster's UUID, which `upctl kubernetes list` shows")),
		Template:         cluster.TemplateID(r.uuid("UPCLOUD_TEMPLATE_UUID", false, "set it to a template's UUID, or unset it to follow the cluster's version")),
		APIURL:           r.apiURL(),
		ClusterEndpoint:  catalog.Endpoint(r.clusterEndpoint()),
		JoinMethod:       r.joinMethod(),
		RepairToleration: repair.Toleration(r.duration("UPCLOUD_REPAIR_TOLERATION", repair.DefaultToleration)),
		OrphanGrace:      server.GracePeriod(r.duration("UPCLOUD_ORPHAN_GRACE", defaultOrphanGrace)),
		Hold:             billing.Hold(r.durationOrZero("UPCLOUD_BILLING_PERIOD", time.Duration(billing.Hour))),
		ClaimTTL:         billing.TTL(r.durationOrZero("UPCLOUD_NODECLAIM_TTL", 0)),
		QuotaReserve:     r.quotaReserve(),
		SpendLimit:       r.spendLimit(),
	}
	return settings, errors.Join(r.problems...)
}

type reader struct {
	getenv   func(string) string
	optional bool
	problems []error
}

// get removes the newline or byte-order mark that a Secret often contains when it is created from a file.
func (r *reader) get(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(r.getenv(name), "\ufeff"))
}

func (r *reader) fail(name, problem, fix string) {
	r.problems = append(r.problems, fmt.Errorf("%s %s; %s", name, problem, fix))
}

func (r *reader) uuid(name string, required bool, fix string) string {
	value := strings.ToLower(r.get(name))
	switch {
	case value == "" && required:
		r.fail(name, "is not set", fix)
	case value != "" && !server.IsUUID(value):
		r.fail(name, "is not a UUID", fix)
	}
	return value
}

func (r *reader) duration(name string, fallback time.Duration) time.Duration {
	value := r.get(name)
	if value == "" {
		return fallback
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < time.Second {
		r.fail(name, "is not a duration of a second or more", "write it with a unit, such as 90s, 30m or 1h")
	}
	return duration
}

func (r *reader) durationOrZero(name string, fallback time.Duration) time.Duration {
	if duration, err := time.ParseDuration(r.get(name)); err == nil && duration == 0 {
		return 0
	}
	return r.duration(name, fallback)
}

func (r *reader) quotaReserve() quota.Amounts {
	const name = "UPCLOUD_QUOTA_RESERVE"
	reserve, err := quota.ParseReserve(r.get(name))
	if err != nil {
		r.fail(name, err.Error(), "write it as cores=4,memory=8Gi, with any of gpus, public_ipv4, storage_maxiops, storage_standard, storage_hdd and storage_total")
	}
	return reserve
}

func (r *reader) spendLimit() spend.Limit {
	const name = "UPCLOUD_SPEND_LIMIT"
	value := r.get(name)
	if value == "" {
		return spend.Limit{}
	}
	limit, err := spend.ParseLimit(value)
	if err != nil {
		r.fail(name, err.Error(), spend.LimitFix)
	}
	return limit
}

func (r *reader) joinMethod() join.Method {
	const name = "UPCLOUD_JOIN_METHOD"
	method := cmp.Or(join.Method(strings.ToLower(r.get(name))), join.Auto)
	if method != join.Auto && method != join.Token && method != join.Certificate {
		r.fail(name, "is not a known method", "set it to auto, token or certificate")
	}
	return method
}

func (r *reader) apiURL() string {
	const name = "UPCLOUD_API_URL"
	value := strings.TrimRight(cmp.Or(r.get(name), defaultAPIURL), "/")
	switch address, ok := parseURL(value); {
	case !ok || !strings.HasSuffix(address.Path, "/1.3"):
		r.fail(name, "is not a URL that ends in /1.3", "unset it to use "+defaultAPIURL)
	case address.Scheme == "http" && !isLoopback(address.Hostname()):
		r.fail(name, "would send the token unencrypted", "use https; plain http is for loopback only")
	}
	return value
}

func (r *reader) clusterEndpoint() string {
	const name = "CLUSTER_ENDPOINT"
	value := r.get(name)
	if address, ok := parseURL(value); value != "" && (!ok || address.Scheme != "https") {
		r.fail(name, "is not an https URL", "write it as https://HOST:6443, or unset it to discover it automatically")
	}
	return value
}

func parseURL(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && (address.Scheme == "https" || address.Scheme == "http") &&
		address.Hostname() != "" && address.User == nil && address.RawQuery == "" && address.Fragment == ""
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
