// Package validate finds, with no cluster, what is wrong or unwise in pools, classes and Helm values.
package validate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/classes"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/market"
)

// Report is the outcome of a validation.
type Report struct {
	// Checked counts the pools, classes and files of values.
	Checked  int                `json:"checked"`
	Problems []manifest.Problem `json:"problems"`
}

// checker goes beyond what the API server can know.
type checker struct {
	*Objects

	market *market.Market
	paper  *karpenter.Paper
}

// Check returns every problem, in the order of files and lines.
func Check(ctx context.Context, set *manifest.Set, m *market.Market) Report {
	c := checkObjects(ctx, set.Documents, m)
	checked := len(c.Pools) + len(c.classNames)
	for _, doc := range set.Documents {
		if isValues(doc) {
			checked++
			c.checkValues(ctx, doc)
		} else if doc.GetKind() == "" && doc.GetAPIVersion() != "" && doc.Object["metadata"] != nil {
			c.fail(doc, "kind", "the object has no kind", "add it")
		}
	}
	problems := slices.Concat([]manifest.Problem{}, set.Problems, c.Problems)
	slices.SortFunc(problems, func(a, b manifest.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	return Report{Checked: checked, Problems: append([]manifest.Problem{}, slices.Compact(problems)...)}
}

func checkObjects(ctx context.Context, documents []manifest.Document, m *market.Market) checker {
	c := checker{Objects: load(ctx, documents, true), market: m}
	c.paper = karpenter.OnPaper(m.Catalog, c.OnPaper(m)...)
	for _, class := range c.Classes {
		c.checkName(class.Source)
		c.checkClass(ctx, class)
	}
	for _, pool := range c.Pools {
		c.checkName(pool.Source)
		c.checkPool(ctx, pool)
	}
	return c
}

// OnPaper returns the pools and classes as they would stand in a cluster, with
// a class of defaults for each that a pool names and the documents lack.
// Of two with one name the last is kept, as applying them would.
func (o *Objects) OnPaper(m *market.Market) (objects []client.Object) {
	pools, classes := map[string]client.Object{}, map[string]*v1alpha2.UpCloudNodeClass{}
	for _, pool := range o.Pools {
		name := pool.Spec.Template.Spec.NodeClassRef.Name
		classes[name] = &v1alpha2.UpCloudNodeClass{}
		classes[name].Name = name
		pools[pool.Name] = pool.InZoneOf(m)
	}
	objects = slices.Collect(maps.Values(pools))
	for _, class := range o.Classes {
		classes[class.Name] = class.DeepCopy()
	}
	for _, class := range classes {
		class.Status.Template = &v1alpha2.Template{UUID: string(market.Template.ID), Size: market.Template.SizeGB}
		objects = append(objects, class)
	}
	return slices.DeleteFunc(objects, func(object client.Object) bool { return object.GetName() == "" })
}

// InZoneOf returns the pool without its demands on the zone, unless the cluster's is known.
func (p Pool) InZoneOf(m *market.Market) *karpv1.NodePool {
	pool := p.DeepCopy()
	pool.Spec.Template.Spec.Requirements = slices.DeleteFunc(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return !m.OfCluster && slices.Contains([]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}, cmp.Or(karpv1.NormalizedLabels[r.Key], r.Key))
	})
	return pool
}

func (c checker) checkName(doc manifest.Document) {
	if len(doc.GetName()) > validation.LabelValueMaxLength {
		c.fail(doc, "metadata.name", "the name becomes a label of each node, and is over 63 characters", "shorten it")
	}
}

// advice splits one of the controller's own messages, which read "FIELD: cause; fix".
func advice(text, defaultField string) (path, message, fix string) {
	if path, message, _ = strings.Cut(text, ": "); !strings.HasPrefix(path, "spec.") || strings.Contains(path, " ") {
		path, message = defaultField, text
	}
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return path, message[:i], message[i+2:]
	}
	return path, message, "correct it"
}

func (c checker) checkClass(ctx context.Context, class Class) {
	spec, problems := nodeclass.ParseAll(class.Spec)
	for _, text := range problems {
		path, message, fix := advice(text, "spec")
		c.fail(class.Source, path, message, fix)
	}
	if !c.market.OfCluster {
		spec.Zone = ""
	}
	spec.Template = market.Template.ID
	report := c.market.Classes.Resolve(ctx, spec, classes.Resolved{})
	if report.Plans != nil {
		path, message, fix := advice(report.Plans.Message, "spec.planFilter")
		c.fail(class.Source, path, message, fix)
	}
	for _, text := range report.Warnings {
		path, message, fix := advice(text, "spec")
		c.warn(class.Source, path, message, fix)
	}
}
