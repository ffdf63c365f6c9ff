package kube

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// countMaxAge avoids counting all Nodes for each candidate of each disruption method.
const countMaxAge = time.Second

// Health distinguishes a cluster-wide outage from failures of single nodes. Core's own
// circuit breaker counts by NodePool and rounds up, so it never trips in a NodePool with one node.
type Health struct {
	client     client.Reader
	toleration time.Duration

	mu        sync.Mutex
	countedAt time.Time
	outage    repair.Outage
}

func NewHealth(cached client.Reader, toleration repair.Toleration) *Health {
	return &Health{client: cached, toleration: time.Duration(toleration)}
}

// InOutage reports whether there is an outage, or its cool-down is still running.
func (h *Health) InOutage(ctx context.Context) (bool, error) {
	if outage, isRecent := h.lastCount(); isRecent {
		return outage, nil
	}
	managed, all, err := h.count(ctx)
	if err != nil {
		return false, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.countedAt = time.Now()
	h.outage = h.outage.Observe(managed, all, h.countedAt)
	return h.outage.Active(h.toleration, h.countedAt), nil
}

func (h *Health) lastCount() (outage, isRecent bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outage.Active(h.toleration, h.countedAt), time.Since(h.countedAt) < countMaxAge
}

// storedResolution keeps the stored time from changing each second during an outage.
const storedResolution = 10 * time.Second

// storedOutage is the stored format.
type storedOutage struct {
	LastSeen time.Time `json:"lastSeen,omitzero"`
}

// MarshalJSON returns the stored format. It rounds the time up.
func (h *Health) MarshalJSON() ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lastSeen := h.outage.LastSeen
	if !lastSeen.IsZero() {
		lastSeen = lastSeen.Add(storedResolution - 1).Truncate(storedResolution).UTC()
	}
	return json.Marshal(storedOutage{lastSeen})
}

// UnmarshalJSON reads the stored format.
func (h *Health) UnmarshalJSON(text []byte) error {
	var stored storedOutage
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outage.LastSeen = stored.LastSeen
	return nil
}

func (h *Health) count(ctx context.Context) (managed, all repair.HealthCounts, err error) {
	nodes, err := ListNodes(ctx, h.client)
	if err != nil {
		return managed, all, err
	}
	for _, node := range nodes {
		_, isManaged := node.Labels[karpv1.NodePoolLabelKey]
		// A node that is starting, terminating or known to be stopped is not Ready, but it is not unhealthy.
		if node.DeletionTimestamp != nil || HasTaint(node, OutOfServiceTaint) || isManaged && node.Labels[karpv1.NodeInitializedLabelKey] != "true" {
			continue
		}
		all = all.With(IsReady(node))
		if isManaged {
			managed = managed.With(IsReady(node))
		}
	}
	return managed, all, nil
}
