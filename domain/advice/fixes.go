package advice

import (
	"errors"
	"fmt"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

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
