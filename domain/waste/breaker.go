package waste

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// These bound what is stored. A record of pods that are held back is small.
	maxWorkloads = 128
	maxHeldBack  = 1000
	maxRecordAge = 24 * time.Hour
	// HeldBackAfter is how long another scheduler may leave a pod pending that has room, before that pod keeps no node.
	HeldBackAfter = time.Minute
	// heldBackPause ends the wait of a pod whose scheduler never gives another reason.
	heldBackPause = 4 * time.Hour
)

// Subject is what a record is kept for.
type Subject string

const (
	poolPrefix     = "nodepool/"
	workloadPrefix = "workload/"
	heldBackPrefix = "held-back/"
)

// OfPool is the subject of a NodePool.
func OfPool(name string) Subject { return Subject(poolPrefix + name) }

// OfWorkload is the subject of a workload, in whichever NodePool.
func OfWorkload(key string) Subject { return Subject(workloadPrefix + key) }

// OfHeldBack is the subject of the pods of a workload that their scheduler holds back for one reason.
func OfHeldBack(key string) Subject { return Subject(heldBackPrefix + key) }

func (s Subject) isPool() bool     { return strings.HasPrefix(string(s), poolPrefix) }
func (s Subject) isWorkload() bool { return strings.HasPrefix(string(s), workloadPrefix) }
func (s Subject) isHeldBack() bool { return strings.HasPrefix(string(s), heldBackPrefix) }

func (p Purchase) subjects() []Subject {
	subjects := []Subject{OfPool(p.Pool)}
	for _, key := range p.Workloads {
		subjects = append(subjects, OfWorkload(key))
	}
	return subjects
}

// Breaker holds a record for each subject that has one. Its JSON is a stored format.
type Breaker map[Subject]Record

// Wasted counts a wasted purchase for its workloads. It reports false if that changes no count.
// The NodePool counts each workload once, so that one workload's trouble stops no other.
func (b Breaker) Wasted(w Waste, now time.Time) bool {
	var counted []Subject
	hasNoRecord := func(key string) bool { return len(b[OfWorkload(key)].Batches) == 0 }
	concernsPool := len(w.Workloads) == 0 || slices.ContainsFunc(w.Workloads, hasNoRecord)
	for _, subject := range w.subjects() {
		if b[subject].isContinuedBy(w.Batch) && (concernsPool || !subject.isPool()) {
			b[subject] = b[subject].with(w, now)
			counted = append(counted, subject)
		}
	}
	b.trim(Subject.isWorkload, maxWorkloads)
	return slices.ContainsFunc(counted, func(subject Subject) bool { return b[subject].has(w.Batch) })
}

// HoldBack pauses the subject at once.
func (b Breaker) HoldBack(subject Subject, pool, version string, now time.Time) {
	now = now.UTC()
	b[subject] = Record{Batches: []time.Time{now}, Versions: map[string]string{pool: version}, PausedUntil: now.Add(heldBackPause)}
	b.trim(Subject.isHeldBack, maxHeldBack)
}

// trim keeps the records of one kind that were active last.
func (b Breaker) trim(isOfKind func(Subject) bool, most int) {
	subjects := slices.DeleteFunc(slices.Sorted(maps.Keys(b)), func(subject Subject) bool { return !isOfKind(subject) })
	slices.SortStableFunc(subjects, func(x, y Subject) int { return b[x].lastActive().Compare(b[y].lastActive()) })
	for _, subject := range subjects[:max(0, len(subjects)-most)] {
		delete(b, subject)
	}
}

// Useful removes the wasted purchases that came before a useful one. A pause that is active continues.
func (b Breaker) Useful(p Purchase, now time.Time) {
	if b.HasCounted(p) {
		return
	}
	for _, subject := range p.subjects() {
		if !b[subject].IsPaused(now) {
			b.removeBatches(subject, p.Batch.After)
		}
	}
}

func (b Breaker) removeBatches(subject Subject, matches func(time.Time) bool) {
	record := b[subject]
	record.Batches = slices.DeleteFunc(slices.Clone(record.Batches), matches)
	if len(record.Batches) < BatchesToPause {
		record.PausedUntil = time.Time{}
	}
	b[subject] = record
	if len(record.Batches) == 0 {
		delete(b, subject)
	}
}

// HasCounted reports whether the purchase's batch is on record as wasted.
func (b Breaker) HasCounted(p Purchase) bool {
	return slices.ContainsFunc(p.subjects(), func(subject Subject) bool { return b[subject].has(p.Batch) })
}

// Forget removes each record that is old, or of which a NodePool has been edited or deleted. current holds each NodePool's version.
func (b Breaker) Forget(current map[string]string, now time.Time) {
	maps.DeleteFunc(b, func(_ Subject, record Record) bool {
		for pool, version := range record.Versions {
			if current[pool] != version {
				return true
			}
		}
		return len(record.Batches) == 0 || now.Sub(record.Batches[len(record.Batches)-1]) > maxRecordAge
	})
}

// ForgetGone ends the pause of each workload that has had no pod for a while, and its part in the counts of NodePools.
// Its own count stays, so that a workload which comes back on a schedule gets one server each time, and not three.
func (b Breaker) ForgetGone(hasPod func(Subject) bool, now time.Time) {
	for subject, record := range b {
		if subject.isPool() {
			continue
		}
		record.missingSince = cmp.Or(record.missingSince, now)
		if hasPod(subject) {
			record.missingSince = time.Time{}
		}
		if record.isGone(now) {
			record.PausedUntil = time.Time{}
		}
		b[subject] = record
	}
	for _, record := range b {
		if !record.isGone(now) {
			continue
		}
		for pool := range record.Versions {
			b.removeBatches(OfPool(pool), func(batch time.Time) bool { return record.has(batch) && !b.anyPresentWorkloadHas(batch, now) })
		}
	}
}

func (b Breaker) anyPresentWorkloadHas(batch, now time.Time) bool {
	for subject, record := range b {
		if subject.isWorkload() && !record.isGone(now) && record.has(batch) {
			return true
		}
	}
	return false
}

// PauseIn returns the NodePool's own pause or, if it has none, that of a workload which wasted a purchase in it.
func (b Breaker) PauseIn(pool string, now time.Time) (_ Record, wholePool, found bool) {
	if record := b[OfPool(pool)]; record.IsPaused(now) {
		return record, true, true
	}
	for _, subject := range slices.Sorted(maps.Keys(b)) {
		if record := b[subject]; subject.isWorkload() && record.IsPaused(now) && record.Versions[pool] != "" {
			return record, false, true
		}
	}
	return Record{}, false, false
}
