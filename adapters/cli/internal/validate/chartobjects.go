package validate

import (
	"cmp"
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

type object = map[string]any

// checkChartObjects checks the NodeClass and the NodePool that the chart would render.
func (c checker) checkChartObjects(ctx context.Context, doc manifest.Document, values object) {
	for _, p := range checkObjects(ctx, chartObjects(doc.File, values), c.prices).Problems {
		path := "nodeClass." + strings.TrimPrefix(p.Field, "metadata.")
		if strings.HasPrefix(p.Object, poolKind) {
			path = poolValue(p.Field)
		}
		c.Problems = append(c.Problems, doc.Problem(p.Severity, path, p.Message, p.Fix))
	}
}

// poolValue returns the path of the chart value that sets a field of a NodePool.
func poolValue(field string) string {
	for _, prefix := range []string{templateSpec + ".", "spec.template.", "spec.", "metadata."} {
		field = strings.TrimPrefix(field, prefix)
	}
	return "nodePool." + field
}

// chartObjects returns the NodeClass and the NodePool that the chart renders from values that have passed its schema.
func chartObjects(file string, values object) (documents []manifest.Document) {
	add := func(schema *crdSchema, kind string, name any, annotations, spec object) {
		rendered := manifest.Document{File: file}
		rendered.Object = object{"apiVersion": schema.apiVersion, "kind": kind, "metadata": object{"name": name, "annotations": annotations}, "spec": spec}
		documents = append(documents, rendered)
	}
	class, _ := values["nodeClass"].(object)
	if class["enabled"] == true {
		annotations, _ := class["annotations"].(object)
		add(classSchema(), v1alpha2.Kind, class["name"], merged(object{}, annotations), chartClass(class))
	}
	if pool, _ := values["nodePool"].(object); pool["enabled"] == true {
		className, _ := class["name"].(string)
		annotations, _ := pool["annotations"].(object)
		name, _ := pool["name"].(string)
		add(poolSchema(), poolKind, cmp.Or(name, "default"), merged(object{}, annotations), chartPool(pool, className))
	}
	return documents
}

func chartClass(values object) (spec object) {
	given, _ := values["spec"].(object)
	spec = merged(object{}, given)
	for _, key := range []string{"zone", "plan", "serverGroupUUID", "storage"} {
		if value := values[key]; !isEmptyValue(value) {
			spec = merged(object{key: value}, spec)
		}
	}
	return spec
}

// isEmptyValue is true for what the chart's templates leave out.
func isEmptyValue(value any) bool {
	list, isList := value.([]any)
	fields, isObject := value.(object)
	return value == nil || value == "" || isList && len(list) == 0 || isObject && len(fields) == 0
}

func chartPool(values object, className string) (spec object) {
	given, _ := values["requirements"].([]any)
	requirements := append([]any{}, given...)
	if families, _ := values["excludeFamilies"].([]any); len(families) > 0 {
		requirements = append(requirements, object{"key": v1alpha2.LabelFamily, "operator": "NotIn", "values": families})
	}
	if plans, _ := values["instanceTypes"].([]any); len(plans) > 0 {
		requirements = append(requirements, object{"key": corev1.LabelInstanceTypeStable, "operator": "In", "values": plans})
	}
	disruption, _ := values["disruption"].(object)
	disruption = maps.Clone(disruption)
	maps.DeleteFunc(disruption, func(_ string, value any) bool { return isEmptyValue(value) })
	ownClass, _ := values["nodeClassName"].(string)
	nodeSpec := object{
		"nodeClassRef": object{"group": v1alpha2.Group, "kind": v1alpha2.Kind, "name": cmp.Or(ownClass, className)},
		"requirements": requirements, "expireAfter": values["expireAfter"],
	}
	for _, key := range []string{"taints", "terminationGracePeriod"} {
		if !isEmptyValue(values[key]) {
			nodeSpec[key] = values[key]
		}
	}
	template := object{"spec": nodeSpec}
	if !isEmptyValue(values["labels"]) {
		template["metadata"] = object{"labels": values["labels"]}
	}
	return object{"limits": values["limits"], "disruption": disruption, "template": template}
}
