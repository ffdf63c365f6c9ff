package validate

import (
	"context"
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
)

// Edits is the NodePools and NodeClasses that some manifests and Helm values would apply.
type Edits struct {
	Pools   []Pool
	Classes []Class
	// HasValues is set if Helm values were given. Template is their config.templateUUID.
	HasValues bool
	Template  cluster.TemplateID
}

// IsEmpty reports whether nothing that affects nodes would be applied.
func (e Edits) IsEmpty() bool { return len(e.Pools) == 0 && len(e.Classes) == 0 && !e.HasValues }

// ApplyTo returns the settings that the controller would have after the edits.
func (e Edits) ApplyTo(settings config.Settings) config.Settings {
	if e.HasValues {
		settings.Template = e.Template
	}
	return settings
}

// LoadEdits fails for everything that Helm or the API server would refuse. Later files of values override earlier ones, as in Helm.
func LoadEdits(ctx context.Context, set *manifest.Set) (Edits, error) {
	chart, err := ourChart()
	if err != nil {
		return Edits{}, err
	}
	c := checker{Objects: &Objects{}}
	values := chart.defaults
	var rendered []manifest.Document
	for _, doc := range set.Documents {
		if !isValues(doc) {
			c.checkHasKind(doc)
			continue
		}
		values = merged(values, doc.Object)
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](chart.schema.Validate(values)); ok {
			c.reportValues(doc, invalid, chart.defaults)
			continue
		}
		rendered = chartObjects(doc.File, values)
	}
	c.checkSaysIfEnabled(set.Documents, "nodeClass")
	c.checkSaysIfEnabled(set.Documents, "nodePool")
	objects, err := loadUsable(ctx, &manifest.Set{Documents: slices.Concat(rendered, set.Documents), Problems: slices.Concat(set.Problems, c.Problems)}, true)
	template, _, _ := unstructured.NestedString(values, "config", "templateUUID")
	return Edits{Pools: objects.Pools, Classes: objects.Classes, HasValues: slices.ContainsFunc(set.Documents, isValues), Template: cluster.TemplateID(template)}, err
}

// checkSaysIfEnabled fails for values that are only a part of a release's. The object is off by default, so its edit would seem to change nothing.
func (c checker) checkSaysIfEnabled(documents []manifest.Document, key string) {
	var edits []manifest.Document
	for _, doc := range documents {
		section, _ := doc.Object[key].(object)
		if !isValues(doc) || len(section) == 0 {
			continue
		}
		if _, found := section["enabled"]; found {
			return
		}
		edits = append(edits, doc)
	}
	for _, doc := range edits {
		c.fail(doc, key, "it has no effect, because no file sets "+key+".enabled", "pass the release's other values too, or set "+key+".enabled")
	}
}
