package nodepool

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Catalog is what a NodePool is compared with.
type Catalog struct {
	// Offers holds every plan as the NodePool's NodeClass would launch it, excluded ones too.
	Offers []offer.Offer
	// Zone is empty if the cluster's is not known.
	Zone string
	// IsSample is set if Offers has only some of the sizes and GPUs.
	IsSample bool
	// OtherResources are those that NodeOverlays add to nodes.
	OtherResources []corev1.ResourceName
}

const templateSpec = "spec.template.spec"

// Warnings returns the findings, each with the path of its field.
func Warnings(pool *karpv1.NodePool, c Catalog) []advice.Problem {
	return slices.Concat(checkAnnotations(pool), checkForeignKeys(pool), checkValues(pool, c), checkLimits(pool, c), checkExpiry(pool))
}

func checkExpiry(pool *karpv1.NodePool) []advice.Problem {
	after := pool.Spec.Template.Spec.ExpireAfter.Duration
	if after == nil || *after >= time.Hour {
		return nil
	}
	return []advice.Problem{{
		Field: templateSpec + ".expireAfter",
		Cause: fmt.Sprintf("a node is replaced after %s, but each server is billed for a whole hour", *after),
		Fix:   "raise it to several hours or more, such as 720h",
	}}
}

// leastMemoryMiB is below the memory of any plan, and above what people write when they mean GiB.
const leastMemoryMiB = 512

var (
	zonePattern = regexp.MustCompile(`^[a-z]{2}-[a-z]{3}[0-9]+$`)
	zoneLabels  = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}
	// sampledLabels have more values than a sample shows.
	sampledLabels = []string{v1alpha2.LabelCPU, v1alpha2.LabelMemory, v1alpha2.LabelStorageSize, v1alpha2.LabelGPUCount}
	// fixedValues do not depend on the catalog.
	fixedValues = map[string][]string{
		v1alpha2.LabelValueForMoney: {v1alpha2.ValueBest, v1alpha2.ValueOther},
		karpv1.CapacityTypeLabelKey: {karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot},
	}
)

func requirementPath(i int) string { return fmt.Sprintf("%s.requirements[%d]", templateSpec, i) }

// checkValues finds the values that no plan has. In a list they allow nothing, or exclude nothing.
func checkValues(pool *karpv1.NodePool, c Catalog) (problems []advice.Problem) {
	for i, r := range pool.Spec.Template.Spec.Requirements {
		key := cmp.Or(karpv1.NormalizedLabels[r.Key], r.Key)
		for j, value := range r.Values {
			if problem, found := c.checkValue(key, r.Operator, value); found {
				problem.Field = fmt.Sprintf("%s.values[%d]", requirementPath(i), j)
				problems = append(problems, problem)
			}
		}
	}
	return problems
}

func (c Catalog) checkValue(key string, operator corev1.NodeSelectorOperator, value string) (_ advice.Problem, found bool) {
	if amount, err := strconv.Atoi(value); key == v1alpha2.LabelMemory && err == nil && 0 < amount && amount < leastMemoryMiB {
		return advice.Problem{Cause: fmt.Sprintf("the label is in MiB, and every plan has more than %d", amount), Fix: fmt.Sprintf("for %d GiB, write %d", amount, amount<<10)}, true
	}
	effect, isList := map[corev1.NodeSelectorOperator]string{corev1.NodeSelectorOpIn: "allows", corev1.NodeSelectorOpNotIn: "excludes"}[operator]
	if !isList || c.mayHave(key, value) {
		return advice.Problem{}, false
	}
	if slices.Contains(zoneLabels, key) {
		return advice.Problem{Cause: fmt.Sprintf("%.80q is not the cluster's zone, so it %s nothing", value, effect), Fix: "remove the requirement, because a UKS cluster has one zone"}, true
	}
	existing := c.valuesOf(key)
	return advice.Problem{
		Cause: fmt.Sprintf("no plan has the value %.80q, so it %s nothing", value, effect),
		Fix:   spelling.DidYouMean(value, existing, "remove it; the plans have "+strings.Join(existing[:min(len(existing), 12)], ", ")),
	}, true
}

func (c Catalog) mayHave(key, value string) bool {
	if slices.Contains(zoneLabels, key) {
		return value == c.Zone || c.Zone == "" && zonePattern.MatchString(value)
	}
	if _, err := strconv.Atoi(value); c.IsSample && slices.Contains(sampledLabels, key) && err == nil {
		return true
	}
	existing := c.valuesOf(key)
	return len(existing) == 0 || slices.Contains(existing, value)
}

// valuesOf is empty for a custom label.
func (c Catalog) valuesOf(key string) []string {
	values := sets.New(fixedValues[key]...)
	for i := range c.Offers {
		values.Insert(kube.PlanLabels(c.Offers[i].Plan, c.Zone)[key])
	}
	return sets.List(values.Delete(""))
}
