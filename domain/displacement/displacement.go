// Package displacement remembers which workloads have lost pods with a node.
// The pods that take their place get a node before any pod that has not run yet.
package displacement

import (
	"slices"
	"time"
)

const (
	// maxLosses and maxAge bound the stored state. The age covers a wait for a spend limit.
	maxLosses = 500
	maxAge    = 2 * time.Hour
	// recreationTime is what a workload may take to create a pod, once the one that it replaces has stopped.
	recreationTime = time.Minute
	// orderedRecreationTime is for a workload that creates each pod only once the one before it is Ready.
	orderedRecreationTime = 10 * time.Minute
)

// Loss is some pods of one workload that have lost their node. Its JSON is a stored format.
type Loss struct {
	// ID is the UID of the pod, or of a NodeClaim whose node never started.
	ID       string `json:"id"`
	Workload string `json:"workload"`
	Node     string `json:"node,omitempty"`
	Pods     int    `json:"pods"`
	// Until is when the pods that take their place have been created at the latest.
	Until time.Time `json:"until"`
}

// RecreatedBy returns the Until of a pod that ends now, and may take so long to stop.
func RecreatedBy(stopsIn time.Duration, isOrdered bool, now time.Time) time.Time {
	stopped := now.UTC().Truncate(time.Second).Add(stopsIn)
	if isOrdered {
		return stopped.Add(orderedRecreationTime)
	}
	return stopped.Add(recreationTime)
}

// Losses is those that have not been made up for, oldest first. Its methods return a new slice.
type Losses []Loss

// With adds a loss, unless it is known.
func (all Losses) With(loss Loss, now time.Time) Losses {
	if slices.ContainsFunc(all, func(known Loss) bool { return known.ID == loss.ID && known.Workload == loss.Workload }) {
		return all
	}
	kept := append(all.current(now), loss)
	return kept[max(0, len(kept)-maxLosses):]
}

func (all Losses) current(now time.Time) Losses {
	return slices.DeleteFunc(slices.Clone(all), func(loss Loss) bool { return now.Sub(loss.Until) > maxAge })
}

// AfterBinding takes one pod off the workload's oldest loss.
func (all Losses) AfterBinding(workload string, now time.Time) Losses {
	kept := all.current(now)
	if i := slices.IndexFunc(kept, func(loss Loss) bool { return loss.Workload == workload }); i >= 0 {
		kept[i].Pods--
	}
	return slices.DeleteFunc(kept, func(loss Loss) bool { return loss.Pods <= 0 })
}

// Pod is a pending pod.
type Pod struct {
	Workload string
	Created  time.Time
}

// Displaced returns the indexes of the pods that take the place of lost ones. Of a workload with a backlog, those are the newest.
func (all Losses) Displaced(pending []Pod, now time.Time) (indexes []int) {
	byWorkload := map[string][]int{}
	for i, pod := range pending {
		byWorkload[pod.Workload] = append(byWorkload[pod.Workload], i)
	}
	for _, candidates := range byWorkload {
		slices.SortStableFunc(candidates, func(a, b int) int { return pending[b].Created.Compare(pending[a].Created) })
	}
	for _, loss := range all.current(now) {
		candidates := byWorkload[loss.Workload]
		first := slices.IndexFunc(candidates, func(i int) bool { return !pending[i].Created.After(loss.Until) })
		if first < 0 {
			continue
		}
		end := min(first+loss.Pods, len(candidates))
		indexes = append(indexes, candidates[first:end]...)
		byWorkload[loss.Workload] = slices.Delete(candidates, first, end)
	}
	return indexes
}

// Recent returns the losses whose pods may not have been created again yet.
func (all Losses) Recent(now time.Time) Losses {
	return slices.DeleteFunc(slices.Clone(all), func(loss Loss) bool { return !now.Before(loss.Until) })
}
