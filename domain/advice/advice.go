// Package advice holds a problem's cause and its fix as separate values, so
// that a command can show each in its own place.
package advice

import (
	"errors"
	"fmt"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

// Problem is something that an operator should correct. It is also an error.
type Problem struct {
	// Field is the setting at fault, such as spec.zone. It is empty if no single setting is.
	Field string
	Cause string
	// Fix is empty if there is nothing to suggest.
	Fix string
	// Err is the error behind the problem, if any. Cause already includes its text.
	Err error
}

// Description is the problem without its fix: "field: cause".
func (p Problem) Description() string {
	if p.Field == "" {
		return p.Cause
	}
	return p.Field + ": " + p.Cause
}

// Error is the whole problem in one line: "field: cause; fix".
func (p Problem) Error() string {
	if p.Fix == "" {
		return p.Description()
	}
	return p.Description() + "; " + p.Fix
}

func (p Problem) Unwrap() error { return p.Err }

// Of returns err as a Problem. An error that is not itself a Problem becomes the cause, with no fix.
func Of(err error) Problem {
	if problem, ok := err.(Problem); ok { //nolint:errorlint // A wrapping error adds text, which must not be lost.
		return problem
	}
	return Problem{Cause: err.Error(), Err: err}
}

// Lines returns each problem in one line.
func Lines(problems []Problem) []string {
	var lines []string
	for _, problem := range problems {
		lines = append(lines, problem.Error())
	}
	return lines
}

// Truncate lists the first few names, and counts the others.
func Truncate(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Counted is a number with its noun, such as "2 nodes".
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Advise adds FixFor to the error of an UpCloud API call.
func Advise(err error, fix string) error { return fmt.Errorf("%w; %s", err, FixFor(err, fix)) }

// FixFor returns the given fix only if UpCloud refused the call.
func FixFor(err error, fix string) string {
	switch {
	case fault.IsUnreadable(err):
		return "UpCloud answered in a form that this version does not know: upgrade karpenter-upcloud, or report this"
	case errors.Is(err, fault.NotSent), errors.Is(err, fault.Outage):
		return "check that UpCloud's API can be reached from here, and try again"
	}
	return fix
}
