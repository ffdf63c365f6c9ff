package validate

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

type chart struct {
	schema   *jsonschema.Schema
	defaults map[string]any
}

var ourChart = sync.OnceValues(func() (c chart, _ error) {
	values, valuesErr := deploy.Manifests.ReadFile(deploy.Values)
	text, textErr := deploy.Manifests.ReadFile(deploy.ValuesSchema)
	schema, schemaErr := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	err := errors.Join(valuesErr, textErr, schemaErr, kubeyaml.Unmarshal(values, &c.defaults), compiler.AddResource("urn:values", schema))
	if err == nil {
		c.schema, err = compiler.Compile("urn:values")
	}
	return c, err
})

// isValues distinguishes this chart's values from those of other charts in the same input.
func isValues(doc manifest.Document) bool {
	chart, _ := ourChart() // checkValues reports a failure.
	config, _ := doc.Object["config"].(map[string]any)
	ourConfig, _ := chart.defaults["config"].(map[string]any)
	has := func(in map[string]any, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return in[key] != nil })
	}
	within := func(in, ours map[string]any) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(in)), func(key string) bool { return ours[key] == nil })
	}
	return doc.GetKind() == "" && doc.GetAPIVersion() == "" && (has(doc.Object, "config", "replicas", "featureGates", "clusterEndpoint") && within(doc.Object, chart.defaults) && within(config, ourConfig) ||
		has(config, "clusterUUID", "repairToleration", "nodeclaimTTL", "quotaReserve", "spendLimit") || has(doc.Object, "nodePool", "nodeClass"))
}

// merged merges values into defaults as Helm does: a null removes a default.
func merged(defaults, values map[string]any) map[string]any {
	result := maps.Clone(defaults)
	for key, value := range values {
		under, wasMap := defaults[key].(map[string]any)
		if over, isMap := value.(map[string]any); isMap && wasMap {
			value = merged(under, over)
		}
		result[key] = value
		if value == nil {
			delete(result, key)
		}
	}
	return result
}

func (c checker) checkValues(ctx context.Context, doc manifest.Document) {
	chart, err := ourChart()
	if err != nil {
		c.fail(doc, "", "the chart's own schema is broken: "+err.Error(), "report this")
		return
	}
	values := merged(chart.defaults, doc.Object)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](chart.schema.Validate(values)); ok {
		c.reportValues(doc, invalid, chart.defaults)
	} else {
		c.checkChartObjects(ctx, doc, values)
	}
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(values, path...)
		return value
	}
	if text("config", "clusterUUID") == "" {
		c.warn(doc, "config.clusterUUID", "it is required, and this file does not set it", "set it here, or when you install")
	}
	token := text("config", "auth", "token")
	secret := text("config", "auth", "existingSecret")
	switch {
	case token != "" && secret != "":
		c.fail(doc, "config.auth.token", "config.auth.existingSecret is set too, and the chart refuses both", "remove the token from this file")
	case token != "":
		c.warn(doc, "config.auth.token", "the token is in this file, and would be stored in the Helm release", "put it in a Secret, and set config.auth.existingSecret")
	case secret == "":
		c.warn(doc, "config.auth", "a token is required, and this file does not set one", "set config.auth.existingSecret")
	}
	c.adviseOnValues(doc, values)
}

func (c checker) reportValues(doc manifest.Document, invalid *jsonschema.ValidationError, defaults map[string]any) {
	for _, cause := range invalid.Causes {
		c.reportValues(doc, cause, defaults)
	}
	path := strings.Join(invalid.InstanceLocation, ".")
	switch problem := invalid.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		siblings, _, _ := unstructured.NestedMap(defaults, invalid.InstanceLocation...)
		for _, name := range problem.Properties {
			c.fail(doc, strings.TrimPrefix(path+"."+name, "."), "the chart has no such value", spelling.DidYouMean(name, slices.Collect(maps.Keys(siblings)), "remove it"))
		}
	case *kind.Pattern:
		if path == "config.spendLimit" {
			c.fail(doc, path, "it is not an amount of money", spend.LimitFix)
			return
		}
		// The library's message quotes the value, which may be a token in the wrong place.
		c.fail(doc, path, "it does not match "+problem.Want, "correct it; the install guide describes each value")
	default:
		if len(invalid.Causes) == 0 {
			c.fail(doc, path, problem.LocalizedString(message.NewPrinter(language.English)), "correct it; the install guide describes each value")
		}
	}
}

func (c checker) adviseOnValues(doc manifest.Document, values map[string]any) {
	var pod struct {
		Replicas  int                         `json:"replicas"`
		Resources corev1.ResourceRequirements `json:"resources"`
		Affinity  corev1.Affinity             `json:"affinity"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(values, &pod) != nil {
		return // The schema check has reported the error.
	}
	if pod.Replicas == 1 {
		c.warn(doc, "replicas", "with one replica, nothing scales while its node is down", "run two")
	}
	if pod.Resources.Requests.Cpu().IsZero() || pod.Resources.Requests.Memory().IsZero() {
		c.warn(doc, "resources", "with no requests, the controller is the first to be starved or evicted", "request CPU and memory")
	}
	if !avoidsOwnNodes(&pod.Affinity) {
		c.warn(doc, "affinity", "the controller may run on a node that it would remove", "require "+karpv1.NodePoolLabelKey+" DoesNotExist in every term")
	}
}

func avoidsOwnNodes(affinity *corev1.Affinity) bool {
	terms := podspec.NodeTerms(corev1.PodSpec{Affinity: affinity})
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == karpv1.NodePoolLabelKey && r.Operator == corev1.NodeSelectorOpDoesNotExist
		})
	})
}
