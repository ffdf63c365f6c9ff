package rebalance

import (
	"math/rand/v2"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// orders is how many ways of binding the pods are tried.
const orders = 32

// Evicted is a pod that kube-scheduler will bind to any node that has room for it.
type Evicted struct {
	// Shape is the same for pods that can take each other's place.
	Shape    string
	Requests offer.Size
	// Allowed says, for each room, whether the pod may run there.
	Allowed []bool
}

// MayFindNoRoom returns, for each shape, the most pods that are left when kube-scheduler has filled the rooms.
//
// It binds pods in the order in which they are created again, and knows no plan. A small pod can then take the only room of a large one.
// So it is not enough that the pods fit. Many orders are tried, always the same ones.
func MayFindNoRoom(pods []Evicted, rooms []offer.Size) map[string]int {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The result must be repeatable.
	pods = slices.Clone(pods)
	most := map[string]int{}
	for order := range orders {
		random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
		choose := emptiest
		if order%2 == 1 {
			choose = func(fitting []int, _ []offer.Size) int { return fitting[random.IntN(len(fitting))] }
		}
		for shape, count := range bindInOrder(pods, slices.Clone(rooms), choose) {
			most[shape] = max(most[shape], count)
		}
	}
	return most
}

// bindInOrder counts the pods that are left.
func bindInOrder(pods []Evicted, rooms []offer.Size, choose func(fitting []int, rooms []offer.Size) int) map[string]int {
	left := map[string]int{}
	var fitting []int
	for _, pod := range pods {
		fitting = fitting[:0]
		for i, room := range rooms {
			if pod.Allowed[i] && room.Holds(pod.Requests) {
				fitting = append(fitting, i)
			}
		}
		if len(fitting) == 0 {
			left[pod.Shape]++
			continue
		}
		chosen := choose(fitting, rooms)
		rooms[chosen] = rooms[chosen].Minus(pod.Requests)
	}
	return left
}

// emptiest is near to what kube-scheduler does if nothing steers it.
func emptiest(fitting []int, rooms []offer.Size) int {
	return slices.MaxFunc(fitting, func(a, b int) int { return int(rooms[a].MilliCPU - rooms[b].MilliCPU) })
}
