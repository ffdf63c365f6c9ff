package waste

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
)

const (
	// BatchesToPause is how many batches in a row may have a wasted purchase.
	BatchesToPause = 3
	// maxBatches bounds what is stored.
	maxBatches = 32
	// goneAfter is longer than a workload takes to create a pod again.
	goneAfter = 10 * time.Second
	// clockSkew is how far the times that Kubernetes records may be ahead of ours.
	clockSkew = 2 * time.Second
)

// Purchase says why a server was bought. Its JSON is a stored format.
type Purchase struct {
	// Batch is when the purchase was planned. It is the same for all the servers of one batch.
	Batch time.Time `json:"batch"`
	Pool  string    `json:"pool"`
	// Version changes with each edit of the NodePool or of its NodeClass.
	Version string `json:"version"`
	// Workloads identifies the pods. It is empty in a static NodePool.
	Workloads []string `json:"workloads"`
}

// Waste is a purchase that was wasted.
type Waste struct {
	Purchase
	Cause string
	// Since is when the server stopped being of use.
	Since time.Time
}

// Record is the wasted purchases of one subject since its last useful one.
type Record struct {
	// Batches is in order.
	Batches []time.Time `json:"batches"`
	// Versions holds the version of each NodePool that they were made in.
	Versions map[string]string `json:"versions"`
	// Cause and WastedSince are those of the last.
	Cause       string    `json:"cause"`
	WastedSince time.Time `json:"wastedSince,omitzero"`
	// PausedUntil and PauseLength describe the latest pause, which may have ended.
	PausedUntil time.Time     `json:"pausedUntil,omitzero"`
	PauseLength time.Duration `json:"pauseNanoseconds,omitempty"`

	// missingSince is zero while the workload has a pod.
	missingSince time.Time
}

func (r Record) has(batch time.Time) bool { return slices.ContainsFunc(r.Batches, batch.Equal) }

func (r Record) isGone(now time.Time) bool {
	return !r.missingSince.IsZero() && now.Sub(r.missingSince) >= goneAfter
}

// isContinuedBy reports whether a batch is a further turn of the loop. Servers that fail together are one fault, and no loop.
func (r Record) isContinuedBy(batch time.Time) bool {
	return !r.has(batch) && !batch.Add(clockSkew).Before(r.WastedSince)
}

func (r Record) with(w Waste, now time.Time) Record {
	batches := slices.SortedFunc(slices.Values(append(slices.Clone(r.Batches), w.Batch)), time.Time.Compare)
	r.Batches = batches[max(0, len(batches)-maxBatches):]
	versions := map[string]string{}
	maps.Copy(versions, r.Versions)
	versions[w.Pool] = w.Version
	r.Versions = versions
	r.Cause = w.Cause
	r.WastedSince = w.Since.UTC()
	if len(r.Batches) >= BatchesToPause {
		pause := backoff.Wait{Cause: backoff.WastedPurchases, Length: r.PauseLength, Until: r.PausedUntil}.After(backoff.WastedPurchases, now)
		r.PausedUntil = pause.Until
		r.PauseLength = pause.Length
	}
	return r
}

// lastActive is when the record last changed, or when its pause ends.
func (r Record) lastActive() time.Time {
	return slices.MaxFunc(append(slices.Clone(r.Batches), r.PausedUntil), time.Time.Compare)
}

// IsPaused reports whether the subject gets no server now.
func (r Record) IsPaused(now time.Time) bool { return now.Before(r.PausedUntil) }

// Explain says why the subject is paused, and until when.
func (r Record) Explain() string {
	return fmt.Sprintf("%d purchases in a row were wasted, and each was billed for an hour; the last one: %s; %s", len(r.Batches), r.Cause, r.ExplainEnd())
}

// ExplainEnd says when the pause ends.
func (r Record) ExplainEnd() string {
	return fmt.Sprintf("launches are paused until %s, or until NodePool %s or its UpCloudNodeClass is edited",
		r.PausedUntil.UTC().Format(time.RFC3339), strings.Join(slices.Sorted(maps.Keys(r.Versions)), " or "))
}
