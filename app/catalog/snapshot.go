// Package catalog caches data about UpCloud and the cluster in memory, so that
// Karpenter's frequent calls need no I/O.
package catalog

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Snapshot is the catalog at one moment. It never changes, so its address can key a cache.
type Snapshot struct {
	Cluster      Cached[cluster.Cluster]
	ControlPlane Cached[cluster.ControlPlane]
	Network      Cached[cluster.Network]
	DNS          Cached[netip.Addr]
	Templates    Cached[[]cluster.Template]
	PriceList    Cached[PriceList]

	nodeLimits                     Cached[map[string]int]
	refreshedAt, nodeLimitsTriedAt time.Time
}

// PriceList is the plans together with their prices. Neither is replaced without the other.
type PriceList struct {
	Plans  []plan.Plan
	Prices pricing.List
}

// Cached is the last successful result of a periodic read.
type Cached[T any] struct {
	Value T
	// ReadAt is when Value was read. It is zero if no read has succeeded.
	ReadAt time.Time
	// Err is why the latest read failed, if it did.
	Err error
}

// Known reports whether there is a value, however old.
func (f Cached[T]) Known() bool { return !f.ReadAt.IsZero() }

// Missing says why there is no value, or nil if there is one.
func (f Cached[T]) Missing(what string) error {
	switch {
	case f.Known():
		return nil
	case f.Err != nil:
		return fmt.Errorf("%s could not be read: %w", what, f.Err)
	}
	return fmt.Errorf("%s could not be read yet", what)
}

// refresh reads the value if it is older than maxAge. A failure keeps the old one.
func (f *Cached[T]) refresh(maxAge time.Duration, read func() (T, error)) {
	if f.Known() && f.Err == nil && time.Since(f.ReadAt) < maxAge {
		return
	}
	value, err := read()
	f.Err = err
	if err == nil {
		f.Value = value
		f.ReadAt = time.Now()
	}
}

// MissingToOffer reports data that offers need and that has not been read yet.
func (s *Snapshot) MissingToOffer() error {
	return cmp.Or(s.Cluster.Missing("the cluster"), s.PriceList.Missing("plans and prices"))
}

// MissingToJoin reports data that a new node needs to join and that has not been read yet.
func (s *Snapshot) MissingToJoin() error {
	return cmp.Or(s.ControlPlane.Missing("the cluster's endpoint and CA"), s.DNS.Missing("the cluster's DNS address"))
}

func (s *Snapshot) complete() bool {
	return s.MissingToOffer() == nil && s.MissingToJoin() == nil && s.Templates.Known()
}

func (l PriceList) pricedPlans() (count int) {
	for _, p := range l.Plans {
		if l.Prices.Plans[p.Name] > 0 {
			count++
		}
	}
	return count
}

// Plan finds a plan by its name.
func (l PriceList) Plan(name string) (_ plan.Plan, found bool) {
	if i := slices.IndexFunc(l.Plans, func(p plan.Plan) bool { return p.Name == name }); i >= 0 {
		return l.Plans[i], true
	}
	return plan.Plan{}, false
}
