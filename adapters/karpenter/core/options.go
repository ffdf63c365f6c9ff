package core

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func coreFlags(output io.Writer) (*options.Options, *options.FlagSet) {
	SetGlobals() // It sets the defaults of the feature gates.
	parsed := &options.Options{}
	flags := &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter-upcloud", flag.ContinueOnError)}
	flags.SetOutput(output)
	parsed.AddFlags(flags)
	return parsed, flags
}

// PrintFlags describes core's flags.
func PrintFlags(output io.Writer) {
	_, flags := coreFlags(output)
	flags.PrintDefaults()
}

// CheckOptions reports what is wrong with core's flags and variables. Core
// itself panics on some mistakes, and silently uses the default for others.
func CheckOptions(args []string) error {
	parsed, flags := coreFlags(io.Discard)
	var problems []error
	if err := parsed.Parse(flags, args...); err != nil {
		problems = append(problems, fmt.Errorf("%w; karpenter-upcloud --help lists the flags and their values", err))
	} else if flags.NArg() > 0 {
		problems = append(problems, fmt.Errorf("%q is no command or flag; karpenter-upcloud --help lists them", flags.Arg(0)))
	}
	if parsed.FeatureGates.PredictionEnabled {
		problems = append(problems, errors.New("the feature gate PredictionEnabled needs a source of predictions, and there is none; turn it off"))
	}
	flags.VisitAll(func(f *flag.Flag) {
		variable := strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" {
			if expected := checkValue(f, value); expected != "" {
				problems = append(problems, fmt.Errorf("%s is not %s; correct or unset it", variable, expected))
			}
		}
	})
	return errors.Join(problems...)
}

// checkValue describes the expected value, if this one is not valid for the flag.
func checkValue(f *flag.Flag, value string) (expected string) {
	var err error
	if getter, ok := f.Value.(flag.Getter); !ok {
		// Only core's boolean flags are declared without a getter.
		_, err = strconv.ParseBool(value)
		expected = "true or false"
	} else {
		switch getter.Get().(type) {
		case int, int64:
			_, err = strconv.ParseInt(value, 10, 64)
			expected = "a whole number"
		case time.Duration:
			_, err = time.ParseDuration(value)
			expected = "a duration such as 10s"
		}
	}
	if err == nil {
		return ""
	}
	return expected
}

// WithDefaultOptions adds core's options to a context. Core's code panics without them.
func WithDefaultOptions(ctx context.Context) (context.Context, error) {
	parsed, flags := coreFlags(io.Discard)
	return options.ToContext(ctx, parsed), parsed.Parse(flags)
}
