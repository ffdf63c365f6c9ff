package advice

import (
	"fmt"
	"slices"
)

// Status is the result of a check.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	// Skipped checks could not run, so their result is unknown.
	Skipped Status = "skipped"
)

// Finding is one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Findings holds the results in the order that the checks ran.
type Findings []Finding

// Pass records a check that passed.
func (all *Findings) Pass(check, format string, args ...any) {
	*all = append(*all, Finding{Check: check, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

// Add records each problem of a check that did not pass.
func (all *Findings) Add(status Status, check string, problems ...Problem) {
	for _, problem := range problems {
		*all = append(*all, Finding{Check: check, Status: status, Detail: problem.Description(), Fix: problem.Fix})
	}
}

// Fail records a check that failed.
func (all *Findings) Fail(check, cause, fix string) {
	all.Add(Failed, check, Problem{Cause: cause, Fix: fix})
}

// Warn records a check that found a probable mistake.
func (all *Findings) Warn(check, cause, fix string) {
	all.Add(Warning, check, Problem{Cause: cause, Fix: fix})
}

// Skip records a check that could not run.
func (all *Findings) Skip(check, cause, fix string) {
	all.Add(Skipped, check, Problem{Cause: cause, Fix: fix})
}

// AnyFailed reports whether a check has failed.
func (all Findings) AnyFailed() bool {
	return slices.ContainsFunc(all, func(f Finding) bool { return f.Status == Failed })
}
