// Package findings holds the results of a list of checks.
package findings

import (
	"fmt"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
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

// List holds findings in the order that the checks ran.
type List []Finding

// Pass records a check that passed.
func (l *List) Pass(check, format string, args ...any) {
	*l = append(*l, Finding{Check: check, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

// Add records each problem of a check that did not pass.
func (l *List) Add(status Status, check string, problems ...advice.Problem) {
	for _, problem := range problems {
		*l = append(*l, Finding{Check: check, Status: status, Detail: problem.Description(), Fix: problem.Fix})
	}
}

// Fail records a check that failed.
func (l *List) Fail(check, cause, fix string) {
	l.Add(Failed, check, advice.Problem{Cause: cause, Fix: fix})
}

// Warn records a check that found a probable mistake.
func (l *List) Warn(check, cause, fix string) {
	l.Add(Warning, check, advice.Problem{Cause: cause, Fix: fix})
}

// Skip records a check that could not run.
func (l *List) Skip(check, cause, fix string) {
	l.Add(Skipped, check, advice.Problem{Cause: cause, Fix: fix})
}

// AnyFailed reports whether a check has failed.
func (l List) AnyFailed() bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Status == Failed })
}
