// Package findings is the outcome of a list of checks.
package findings

import (
	"fmt"
	"slices"
	"strings"
)

// Status is how a check went.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	// Skipped checks could not be made, and say nothing either way.
	Skipped Status = "skipped"
)

// Finding is one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// List is checks in the order that they were made.
type List []Finding

// Pass notes a check that went well.
func (l *List) Pass(check, format string, args ...any) {
	*l = append(*l, Finding{Check: check, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

// Add notes any other. The text reads "cause; fix", as the controller's own messages do.
func (l *List) Add(status Status, check, format string, args ...any) {
	detail, fix, _ := strings.Cut(fmt.Sprintf(format, args...), "; ")
	*l = append(*l, Finding{Check: check, Status: status, Detail: detail, Fix: fix})
}

// AnyFailed reports whether a check has failed.
func (l List) AnyFailed() bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Status == Failed })
}
