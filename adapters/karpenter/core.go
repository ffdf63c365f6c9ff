package karpenter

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

	"github.com/awslabs/operatorpkg/controller"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/karpenter/pkg/apis"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// Core is Karpenter's operator, with the context that carries its options and logger.
type Core struct {
	*operator.Operator

	Context context.Context //nolint:containedctx // Core passes its options no other way.
}

// NewCore connects to Kubernetes. It reads core's flags from os.Args, and may be called once in a process.
func NewCore(version string) (core Core, err error) {
	// Core would log this and exit, and panics at everything else.
	if _, err := config.GetConfig(); err != nil {
		return Core{}, errors.New("KUBECONFIG names no usable cluster; set it to a kubeconfig file, or run the controller in a pod")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot start on this cluster; check KUBECONFIG and that the API server is reachable (%v)", cause)
		}
	}()
	operator.Version = version
	ctx, op := operator.NewOperator()
	core = Core{Operator: op, Context: ctx}
	return core, core.checkCRDs()
}

func (c Core) checkCRDs() error {
	var problems []error
	for _, kind := range []schema.GroupVersionKind{
		{Group: apis.Group, Version: "v1", Kind: "NodePool"},
		{Group: apis.Group, Version: "v1", Kind: "NodeClaim"},
		{Group: v1alpha2.Group, Version: "v1alpha2", Kind: v1alpha2.Kind},
	} {
		if _, err := c.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			problems = append(problems, fmt.Errorf("the cluster has no %s in %s; install its CRD", kind.Kind, kind.GroupVersion()))
		} else if err != nil {
			return fmt.Errorf("looking for the CRDs: %w", err)
		}
	}
	return errors.Join(problems...)
}

// Overlay is nil unless the NodeOverlay gate is on.
func (c Core) Overlay() Overlay {
	if !options.FromContext(c.Context).FeatureGates.NodeOverlay {
		return nil
	}
	return c.InstanceTypeStore.Apply
}

// Controllers returns core's own controllers, driving the provider.
func (c Core) Controllers(provider *CloudProvider) ([]controller.Controller, error) {
	measured := cloudmetrics.Decorate(provider)
	overlaid := overlay.Decorate(measured, c.GetClient(), c.InstanceTypeStore)
	matcher, err := health.NewRepairPolicyMatcher(c.Context, overlaid)
	if err != nil {
		return nil, fmt.Errorf("setting up node repair: %w", err)
	}
	cluster := state.NewCluster(c.Clock, c.GetClient(), overlaid, state.WithRepairPolicyMatcher(matcher))
	return controllers.NewControllers(
		c.Context, c.Manager, c.Clock, c.GetClient(), c.EventRecorder, overlaid, measured, cluster, c.InstanceTypeStore, c.PredictionStore,
	), nil
}

func coreFlags(output io.Writer) (*options.Options, *options.FlagSet) {
	parsed, flags := &options.Options{}, &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter-upcloud", flag.ContinueOnError)}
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
// itself panics at some mistakes, and silently takes the default for others.
func CheckOptions(args []string) error {
	parsed, flags := coreFlags(io.Discard)
	var problems []error
	if err := parsed.Parse(flags, args...); err != nil {
		problems = append(problems, fmt.Errorf("%w; karpenter-upcloud --help lists the flags and their values", err))
	} else if flags.NArg() > 0 {
		problems = append(problems, fmt.Errorf("%q is no command or flag; karpenter-upcloud --help lists them", flags.Arg(0)))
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

// checkValue says what the value should have been, if it does not suit the flag.
func checkValue(f *flag.Flag, value string) (expected string) {
	var err error
	if getter, ok := f.Value.(flag.Getter); !ok {
		// Only core's switches are declared without a getter.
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
