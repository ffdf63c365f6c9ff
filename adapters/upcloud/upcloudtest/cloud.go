// Package upcloudtest simulates the UpCloud API: one account with one managed
// cluster, its servers and disks, its quotas, its available capacity and its bill.
//
// It shares no logic with the provider. Where UpCloud's behaviour is not known, it simulates the case that is
// hardest for a client to handle.
package upcloudtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// The simulated account's fixed UUIDs.
const (
	ClusterID = "0d5a4db0-c5a4-4db0-8c5a-4db0c5a4db0c"
	NetworkID = "035a4db0-0000-4000-8000-000000000001"
	// TemplateID is the UKS template for the cluster's initial version.
	TemplateID = "01000000-0000-4000-8000-000160340100"
)

// Timing is how long the simulated operations take. With the zero value they complete immediately.
type Timing struct {
	// CreateAnswer is the delay between a create request taking effect and its response.
	CreateAnswer time.Duration
	// Boot is the time from a create request to the state "started".
	Boot time.Duration
	Stop time.Duration
	// HardStop takes the place of Stop for a hard stop, if it is set.
	HardStop time.Duration
	// Attach is how long a server is in maintenance when a volume is attached or detached.
	Attach time.Duration
	// FirewallRules is the time until new rules apply.
	FirewallRules time.Duration
	// Delete is the time from the response to a delete request until the server is gone.
	Delete time.Duration
}

// Config describes the account. Every field is optional.
type Config struct {
	// Catalog defaults to SampleCatalog.
	Catalog *Catalog
	Timing  Timing
	// BillingPeriod is the length of a simulated billing hour. Each period is charged at the hourly price.
	BillingPeriod time.Duration
	// Endpoint and CA go into the cluster's kubeconfig.
	Endpoint string
	CA       []byte
	// Guest simulates a server's operating system. It runs from each power-on until its context is cancelled. The
	// cause is ErrShutdown for a graceful shutdown.
	Guest func(context.Context, Server)
}

// Cluster is the part of the managed cluster that a test may change.
type Cluster struct {
	Version   string
	State     string
	Private   bool
	Encrypted bool
	// ControlPlanePlan is prod-md if it is empty.
	ControlPlanePlan string
	// DefaultRoute says whether the cluster's network has a default route.
	DefaultRoute bool
	CIDR         netip.Prefix
	// NodeGroupTemplate is what the cluster's own node group boots.
	NodeGroupTemplate string
	// GPUGroupTemplate adds a node group with a GPU plan and no nodes, which boots this template.
	GPUGroupTemplate string
	// NodeGroupSize is the size that the API reports for that group. Its servers are not simulated, unlike those of AddNodeGroup.
	NodeGroupSize int
	IPFilter      []string
	// Deleted makes the API report the cluster as not found. Its servers keep running.
	Deleted bool
}

// Cloud is the simulated API. It is an http.Handler, with the API under /1.3.
type Cloud struct {
	config Config
	routes *http.ServeMux
	// closing is cancelled by Close, which stops the timers and guests. running waits for them.
	closing context.Context //nolint:containedctx // It is the cloud's own lifetime.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	token  string
	credit float64
	// nodeLimits holds the max_nodes of each control plane plan.
	nodeLimits map[string]int
	cluster    Cluster
	catalog    Catalog
	soldOut    map[string]bool
	limits     map[string]int
	groups     map[string]bool
	nodeGroups []NodeGroup
	servers    []*machine
	storages   []*Storage
	charges    []*charge
	faults     []*Fault
	trouble    Trouble
	calls      []Call
	ledger     []Entry
}

// New returns an account with a running cluster and no servers. Close it when done.
func New(config Config) (*Cloud, error) {
	if config.Catalog == nil {
		config.Catalog = SampleCatalog()
	}
	config.BillingPeriod = cmp.Or(config.BillingPeriod, time.Hour)
	if config.Endpoint == "" {
		config.Endpoint = "https://127.0.0.1:1"
		config.CA = []byte("no CA was configured")
	}
	c := &Cloud{
		config:     config,
		token:      "ucat_" + rand.Text(),
		credit:     startingCreditCents,
		catalog:    config.Catalog.clone(),
		cluster:    Cluster{Version: "1.34", State: "running", CIDR: netip.MustParsePrefix("172.24.0.0/20"), NodeGroupTemplate: TemplateID, NodeGroupSize: 2},
		soldOut:    map[string]bool{},
		limits:     map[string]int{},
		groups:     map[string]bool{},
		nodeLimits: map[string]int{"dev-md": 30, "prod-md": 120, "prod-md-ha": 120, "development": 50, "production-small": 200},
	}
	c.closing, c.cancel = context.WithCancel(context.Background()) //nolint:gosec // Close calls it.
	c.AddTemplate(Template{UUID: "01000000-0000-4000-8000-000160330100", Title: "UpCloud K8s 1.33", SizeGB: 10})
	c.AddTemplate(Template{UUID: TemplateID, Title: "UpCloud K8s 1.34", SizeGB: 10})
	c.AddTemplate(Template{UUID: "01000000-0000-4000-8000-000030240200", Title: "Ubuntu Server 24.04 LTS (Noble Numbat)", SizeGB: 10})
	var err error
	c.routes, err = c.route()
	return c, err
}

// Close powers everything off and waits for the guests to end.
func (c *Cloud) Close() {
	c.locked(c.cancel)
	c.running.Wait()
}

// Token is the API token that the cloud accepts.
func (c *Cloud) Token() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.token
}

// RotateToken revokes the token and returns a new one.
func (c *Cloud) RotateToken() string {
	token := "ucat_" + rand.Text()
	c.locked(func() { c.token = token })
	return token
}

// Zone is the cluster's zone, and the only one with prices.
func (c *Cloud) Zone() string { return c.config.Catalog.Zone }

// Cluster returns the managed cluster as it is now.
func (c *Cloud) Cluster() Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cluster
}

// EditCluster changes the managed cluster.
func (c *Cloud) EditCluster(edit func(*Cluster)) { c.locked(func() { edit(&c.cluster) }) }

// EditCatalog changes plans and prices.
func (c *Cloud) EditCatalog(edit func(*Catalog)) { c.locked(func() { edit(&c.catalog) }) }

// Sells reports whether the plan is in the catalog.
func (c *Cloud) Sells(plan string) (sells bool) {
	c.locked(func() { _, sells = c.catalog.plan(plan) })
	return sells
}

// SetSoldOut makes create requests for a plan fail with insufficient capacity, or succeed again.
func (c *Cloud) SetSoldOut(plan string, soldOut bool) { c.locked(func() { c.soldOut[plan] = soldOut }) }

// AddServerGroup makes a server group and returns its UUID.
func (c *Cloud) AddServerGroup() string {
	id := newUUID("0b")
	c.locked(func() { c.groups[id] = true })
	return id
}

func (c *Cloud) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}

// background runs work until the cloud closes. The caller holds the lock.
func (c *Cloud) background(work func()) {
	if c.closing.Err() == nil {
		c.running.Go(work)
	}
}

// after runs work, under the lock, once the delay has passed. The caller holds the lock.
func (c *Cloud) after(delay time.Duration, work func()) {
	c.background(func() {
		if sleep(c.closing, delay) {
			c.locked(work)
		}
	})
}

func sleep(ctx context.Context, delay time.Duration) (completed bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}

// newUUID returns a UUID that starts with kind, the two digits that UpCloud uses for the type of resource.
func newUUID(kind string) string {
	var b [15]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%s%x-%x-%x-%x-%x", kind, b[:3], b[3:5], b[5:7], b[7:9], b[9:])
}
