package rebalance_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

const cent = pricing.Cent

func TestWhichMovesAreWorthwhile(t *testing.T) {
	for name, c := range map[string]struct {
		node     rebalance.Node
		newPrice pricing.Rate
		want     bool
	}{
		"the least saving":               {rebalance.Node{Price: 100 * cent, Due: true}, 95 * cent, true},
		"less than that":                 {rebalance.Node{Price: 100 * cent, Due: true}, 96 * cent, false},
		"no node is due":                 {rebalance.Node{Price: 100 * cent}, 30 * cent, false},
		"repays a whole period":          {rebalance.Node{Price: 100 * cent, Due: true, Overlap: 1}, 87 * cent, true},
		"does not repay it":              {rebalance.Node{Price: 100 * cent, Due: true, Overlap: 1}, 88 * cent, false},
		"worth ten evictions":            {rebalance.Node{Price: 5 * cent, Due: true, Pods: 10}, 4 * cent, true},
		"not worth ten sensitive":        {rebalance.Node{Price: 5 * cent, Due: true, Pods: 10, SensitivePods: 10}, 4 * cent, false},
		"young pods repay in one period": {rebalance.Node{Price: 100 * cent, Due: true, Overlap: 0.2, Payback: 1}, 79 * cent, true},
		"and get no more time":           {rebalance.Node{Price: 100 * cent, Due: true, Overlap: 0.2, Payback: 1}, 81 * cent, false},
		"the same price, at no cost":     {rebalance.Node{Price: 5 * cent, Due: true}, 5 * cent, false},
	} {
		assert.Equal(t, c.want, rebalance.Move{Nodes: []rebalance.Node{c.node}, NewPrice: c.newPrice}.IsWorthwhile(), name)
	}
}

func TestANodeIsDueFromItsWindowUntilAReplacementWouldBeLate(t *testing.T) {
	from := time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)
	window := billing.Hour.Windows([]billing.Node{{PaidFrom: from, HasPods: true}}, billing.Pool{Size: 1, Budget: func(int, time.Time) int { return 1 }}, from)[0]
	for age, want := range map[time.Duration]struct {
		due     bool
		overlap float64
	}{15 * time.Minute: {false, 0.75}, 54 * time.Minute: {true, 0.1}, 57 * time.Minute: {false, 1.05}} {
		due, overlap := rebalance.Timing(billing.Hour, window, from.Add(age))

		assert.Equal(t, want.due, due, age)
		assert.InDelta(t, want.overlap, overlap, 1e-9, age)
	}
}

func TestFallbacksWithinTheirBoundsKeepTheLeastSaving(t *testing.T) {
	move := rebalance.Move{Nodes: []rebalance.Node{{Price: 60 * cent}}, NewPrice: 30 * cent}

	assert.Equal(t, 57*cent, move.MaxFallbackPrice(10*cent)+move.MaxFallbackPrice(20*cent))
}

func TestTheBackOffDoublesUpToADay(t *testing.T) {
	now := time.Now()
	var backOff rebalance.BackOff
	var hours []float64
	for range 8 {
		backOff = backOff.AfterAttempt(billing.Hour, now)
		hours = append(hours, backOff.Until.Sub(now).Hours())
	}

	assert.Equal(t, []float64{0.5, 1, 2, 4, 8, 16, 24, 24}, hours)
	assert.False(t, rebalance.ForReplacement(billing.Hour, now).Allows(now.Add(29*time.Minute)))
	assert.True(t, rebalance.ForReplacement(billing.Hour, now).Allows(now.Add(30*time.Minute)))
}

func TestOnlyAnOptInCoversOlderNodes(t *testing.T) {
	for scope, want := range map[rebalance.Scope][2]bool{rebalance.NewNodes: {true, false}, rebalance.AllNodes: {true, true}, rebalance.NoNodes: {}} {
		assert.Equal(t, want, [2]bool{scope.Covers(true), scope.Covers(false)})
	}
}

// fixedPricer gives each node's pods a share, and adds a surcharge to each move.
type fixedPricer struct {
	shares    map[string]pricing.Rate
	surcharge pricing.Rate
}

func (p fixedPricer) search(nodes []rebalance.Node, budget int) (rebalance.Move, bool) {
	return rebalance.Search(nodes, p.shares, budget, p.Price)
}

func (p fixedPricer) Price(nodes []rebalance.Node) (rebalance.Move, bool) {
	price := p.surcharge
	for _, node := range nodes {
		price += p.shares[node.Name]
	}
	return rebalance.Move{Nodes: nodes, NewPrice: price}, true
}

func TestTheSearchFindsNodesThatSaveOnlyTogether(t *testing.T) {
	nodes := []rebalance.Node{{Name: "a", Price: 10 * cent, Due: true}, {Name: "b", Price: 10 * cent}, {Name: "good", Price: 10 * cent, Due: true, Pods: 1}}
	pricer := fixedPricer{shares: map[string]pricing.Rate{"a": 7 * cent, "b": 7 * cent, "good": 10 * cent}, surcharge: 3 * cent}

	move, found := pricer.search(nodes, 3)

	require.True(t, found)
	assert.Equal(t, nodes[:2], move.Nodes)
}

// groupPricer fits the pods of three nodes on one new node. The pods of any node left over need a node like their own.
type groupPricer struct{ fixedPricer }

func (groupPricer) Price(nodes []rebalance.Node) (rebalance.Move, bool) {
	return rebalance.Move{Nodes: nodes, NewPrice: pricing.Rate(len(nodes)/3*25+len(nodes)%3*10) * cent}, true
}

func TestTheSearchFindsTheNumberOfNodesThatFillsANewOne(t *testing.T) {
	var nodes []rebalance.Node
	pricer := groupPricer{fixedPricer{shares: map[string]pricing.Rate{}}}
	for i := range 6 {
		nodes = append(nodes, rebalance.Node{Name: fmt.Sprint(i), Price: 10 * cent, Due: true, Overlap: 1})
		pricer.shares[fmt.Sprint(i)] = 8 * cent
	}
	move, _ := rebalance.Search(nodes, pricer.shares, 4, pricer.Price)
	assert.Len(t, move.Nodes, 3)
}

func TestAMoveThatExceedsTheBudgetIsMadeInSteps(t *testing.T) {
	nodes := []rebalance.Node{{Name: "a", Price: 10 * cent}, {Name: "b", Price: 10 * cent, Due: true}, {Name: "c", Price: 10 * cent}}
	shares := map[string]pricing.Rate{"a": 8 * cent, "b": 8 * cent, "c": 8 * cent}

	move, found := rebalance.Search(nodes, shares, 1, groupPricer{}.Price)

	require.True(t, found)
	first, later := rebalance.Steps(move.Nodes, 1)
	assert.Equal(t, nodes[1:2], first)
	assert.ElementsMatch(t, []rebalance.Node{nodes[0], nodes[2]}, later)
}

func TestTheSearchPrefersTheNodeWithoutSensitivePods(t *testing.T) {
	nodes := []rebalance.Node{{Name: "a", Price: 10 * cent, Due: true, Pods: 2, SensitivePods: 2}, {Name: "b", Price: 10 * cent, Due: true, Pods: 2}}

	move, _ := fixedPricer{shares: map[string]pricing.Rate{"a": 5 * cent, "b": 5 * cent}}.search(nodes, 1)

	assert.Equal(t, nodes[1:], move.Nodes)
}

func TestEveryMoveFoundSavesAndBeginsWithinTheBudget(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		cents := func(label string) pricing.Rate { return pricing.Rate(rapid.IntRange(1, 40).Draw(t, label)) * cent }
		pricer := fixedPricer{shares: map[string]pricing.Rate{}, surcharge: cents("surcharge") / 4}
		var nodes []rebalance.Node
		for i := range rapid.IntRange(0, 12).Draw(t, "nodes") {
			node := rebalance.Node{Name: fmt.Sprint(i), Price: cents("price"), Due: rapid.Bool().Draw(t, "due"), Overlap: rapid.Float64Range(0, 1).Draw(t, "overlap")}
			pricer.shares[node.Name] = cents("share")
			nodes = append(nodes, node)
		}
		budget := rapid.IntRange(0, 6).Draw(t, "budget")

		move, found := pricer.search(nodes, budget)

		first, _ := rebalance.Steps(move.Nodes, budget)
		assert.LessOrEqual(t, len(first), budget)
		assert.Equal(t, found, len(first) > 0)
		assert.Equal(t, found, move.Saving() > 0)
		assert.Equal(t, found, slices.ContainsFunc(move.Nodes, func(n rebalance.Node) bool { return n.Due }))
	})
}
