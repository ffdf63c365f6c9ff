package packing_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

// byCores has nodes of 1 to 8 cores within a bound on cores. A large one costs more for each core.
func byCores(bound int64, shapes ...packing.Shape) packing.Problem {
	problem := packing.Problem{Shapes: shapes, Bounds: []packing.Bound{{Free: bound}}}
	for _, cores := range []int64{1, 2, 4, 8} {
		problem.InstanceTypes = append(problem.InstanceTypes, packing.InstanceType{
			Price: pricing.Rate(cores*cores) * pricing.Cent, Allocatable: packing.Resources{cores*1000 - 300}, Uses: []int64{cores},
		})
	}
	return problem
}

func unplacedOf(shape int, solution packing.Solution) (count int) {
	for _, pods := range solution.Unplaced {
		if pods.Shape == shape {
			count += pods.Count
		}
	}
	return count
}

func TestOneUrgentPodOutweighsAnyNumberOfOthers(t *testing.T) {
	solution := packing.Solve(byCores(8, packing.Shape{Requests: packing.Resources{600}, Count: 12}, packing.Shape{Requests: packing.Resources{6000}, Count: 1, Rank: 1}))

	assert.Zero(t, unplacedOf(1, solution))
	assert.Equal(t, 10, unplacedOf(0, solution))
}

func TestLowerRanksNeverCostTheHighestAPod(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		shapes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) packing.Shape {
			return packing.Shape{Requests: packing.Resources{rapid.Int64Range(1, 70).Draw(t, "cores") * 100}, Count: rapid.IntRange(1, 9).Draw(t, "count")}
		}), 2, 4).Draw(t, "shapes")
		for i := range shapes {
			shapes[i].Rank = packing.Rank(-i)
		}
		bound := rapid.Int64Range(1, 24).Draw(t, "bound")

		alone := packing.Solve(byCores(bound, slices.Clone(shapes[:1])...))

		assert.LessOrEqual(t, unplacedOf(0, packing.Solve(byCores(bound, shapes...))), unplacedOf(0, alone))
	})
}

func TestAPodThatHasLostItsNodeRanksAboveAllOthers(t *testing.T) {
	assert.Greater(t, packing.RankOf(math.MinInt32, true), packing.RankOf(math.MaxInt32, false))
	assert.Greater(t, packing.RankOf(1, true), packing.RankOf(0, true))
}
