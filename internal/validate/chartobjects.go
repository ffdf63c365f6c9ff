package validate

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/crd"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/manifest"
)

type object = map[string]any

// checkChartObjects checks the parts of the chart's class and pool that the values pass through unread.
func (c checker) checkChartObjects(ctx context.Context, doc manifest.Document, values object) {
	var documents []manifest.Document
	add := func(schema *crd.Schema, kind string, annotations, spec object) {
		made := manifest.Document{}
		made.Object = object{"apiVersion": schema.APIVersion, "kind": kind, "metadata": object{"name": "chart", "annotations": annotations}, "spec": spec}
		documents = append(documents, made)
	}
	if class, _ := values["nodeClass"].(object); class["enabled"] == true {
		spec, _ := class["spec"].(object)
		add(crd.Class(), v1alpha2.Kind, object{}, merged(object{}, spec))
	}
	if pool, _ := values["nodePool"].(object); pool["enabled"] == true {
		annotations, _ := pool["annotations"].(object)
		requirements, _ := pool["requirements"].([]any)
		if names, _ := pool["instanceTypes"].([]any); len(names) > 0 {
			requirements = append(requirements, object{"key": corev1.LabelInstanceTypeStable, "operator": "In", "values": names})
		}
		add(crd.Pool(), poolKind, merged(object{v1alpha2.AnnotationPackForPrice: "true"}, annotations), object{
			"limits": pool["limits"], "disruption": pool["disruption"], "template": object{"spec": object{
				"nodeClassRef": object{"group": v1alpha2.Group, "kind": v1alpha2.Kind, "name": "chart"}, "requirements": append([]any{}, requirements...),
			}},
		})
	}
	for _, p := range checkObjects(ctx, documents, c.market).Problems {
		path := "nodeClass." + p.Field
		if strings.HasPrefix(p.Object, poolKind) {
			path = "nodePool." + strings.TrimPrefix(strings.TrimPrefix(p.Field, templateSpec+"."), "spec.")
		}
		c.Problems = append(c.Problems, doc.Problem(p.Severity, path, p.Message, p.Fix))
	}
}
