package plan

import "slices"

// minNodeMemoryMiB is the minimum that UKS supports on a worker.
const minNodeMemoryMiB = 2048

// Exclusion says why a plan is not offered. The zero value means that it is.
type Exclusion string

// The reasons that follow from the plan, the NodeClass and the NodePool alone.
const (
	TooSmall        Exclusion = "under 2 GB of memory"
	UnusableName    Exclusion = "name is not a valid label value"
	OutsideFamily   Exclusion = "not in planFilter.families"
	OverCPUCap      Exclusion = "above planFilter.maxCPU"
	OverMemoryCap   Exclusion = "above planFilter.maxMemory"
	IsDiscontinued  Exclusion = "discontinued"
	GPUNotRequested Exclusion = "GPU not asked for"
)

// Filter is a NodeClass's choice of plans. The zero value allows every current plan.
type Filter struct {
	Families []Family
	// MaxCores and MaxMemoryMiB cap one node's size; 0 is no cap.
	MaxCores            int
	MaxMemoryMiB        int
	IncludeDiscontinued bool
}

// Requirements is what a NodePool names explicitly, and does not only allow.
type Requirements struct {
	Plans    []string
	Families []Family
	// GPU is set by a requirement that only GPU plans can meet.
	GPU bool
}

// Names reports whether the NodePool names the plan or its family.
func (r Requirements) Names(p Plan) bool {
	return slices.Contains(r.Plans, p.Name) || slices.Contains(r.Families, p.Family)
}

// Exclude says why the plan may not be launched for a NodePool with these requirements.
func (f Filter) Exclude(p Plan, required Requirements) Exclusion {
	switch bound := f.Bounds(p); {
	case bound != "":
		return bound
	case p.MemoryMiB < minNodeMemoryMiB:
		return TooSmall
	case LabelValue(p.Name) != p.Name:
		return UnusableName
	case p.Discontinued && !f.IncludeDiscontinued && !slices.Contains(required.Plans, p.Name):
		return IsDiscontinued
	// Karpenter fills a node for as long as any plan fits, and GPU plans are the
	// largest. If offered by default, they would be launched for pods that need no GPU.
	case p.HasGPU() && !required.GPU && !required.Names(p) && !slices.Contains(f.Families, p.Family):
		return GPUNotRequested
	}
	return ""
}

// Bounds says which of the filter's families and caps the plan is outside.
// Only these exclusions also make a running node drift.
func (f Filter) Bounds(p Plan) Exclusion {
	switch {
	case len(f.Families) > 0 && !slices.Contains(f.Families, p.Family):
		return OutsideFamily
	case f.MaxCores > 0 && p.Cores > f.MaxCores:
		return OverCPUCap
	case f.MaxMemoryMiB > 0 && p.MemoryMiB > f.MaxMemoryMiB:
		return OverMemoryCap
	}
	return ""
}
