package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/launchspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// execute does at once what core's queue, the launches and kube-scheduler would do with a command.
func (s *simulation) execute(ctx context.Context, method coredisruption.Method, command coredisruption.Command, allowed map[string]int) error {
	if pool := command.Candidates[0].NodePool; pool.Spec.Replicas != nil {
		s.cluster.NodePoolState.ReleaseNodeCount(pool.Name, int64(len(command.Replacements)))
	}
	claims, need, err := s.launch(ctx, command, s.freed)
	if err != nil {
		s.report.overQuota(command, s.lackingQuota(ctx, command))
		return nil //nolint:nilerr // The report has it.
	}
	s.freed = minus(s.freed, need)
	for _, claim := range claims {
		if err := s.addNode(ctx, claim); err != nil {
			return err
		}
	}
	destinations := destinationsOf(command, claims)
	for _, c := range command.Candidates {
		if err := s.removeNode(ctx, c, destinations, claims); err != nil {
			return err
		}
	}
	s.report.executed(method, command, allowed)
	return nil
}

// launch returns a NodeClaim for each replacement, and the quota that they use together. It stores nothing.
func (s *simulation) launch(ctx context.Context, command coredisruption.Command, freed quota.Amounts) (claims []*karpv1.NodeClaim, need quota.Amounts, _ error) {
	for _, replacement := range command.Replacements {
		provisioning.RestorePoolHash(replacement.NodeClaim)
		claim := replacement.ToNodeClaim()
		s.launches++
		claim.Name = fmt.Sprint(claim.GenerateName, "new-", s.launches)
		resolved, err := s.InstanceTypes.ForNodeClaim(ctx, claim)
		if err != nil {
			return nil, nil, err
		}
		launched, err := launchspec.Spec{Resolved: resolved, Claim: claim}.Simulate(s.InstanceTypes.Availability(instancetype.WithFreedQuota(ctx, minus(freed, need))))
		if err != nil {
			return nil, nil, err
		}
		need = need.Plus(launched.Need)
		claims = append(claims, claim)
	}
	return claims, need, nil
}

// lackingQuota says why the replacements cannot be launched.
func (s *simulation) lackingQuota(ctx context.Context, command coredisruption.Command) string {
	room := s.InstanceTypes.Availability(instancetype.WithFreedQuota(ctx, s.freed)).Quota
	_, need, err := s.launch(ctx, command, unlimited(room))
	if err != nil {
		return err.Error()
	}
	if shortfall, lacking := room.Lacks(need); lacking {
		return "a replacement " + shortfall.String()
	}
	return "the cluster has as many nodes as its control plane's plan supports"
}

func unlimited(room quota.Levels) quota.Amounts {
	amounts := quota.Amounts{}
	for _, level := range room {
		amounts[level.Limit] = math.MaxInt32
	}
	return amounts
}

func minus(amounts, taken quota.Amounts) quota.Amounts {
	rest := quota.Amounts{}
	maps.Copy(rest, amounts)
	for limit, amount := range taken {
		rest[limit] -= amount
	}
	return rest
}

// addNode stores the NodeClaim with an initialized Node.
func (s *simulation) addNode(ctx context.Context, claim *karpv1.NodeClaim) error {
	delete(claim.Labels, v1alpha2.ReservationKey)
	claim.UID = uuid.NewUUID()
	claim.CreationTimestamp = metav1.NewTime(s.clock.Now())
	claim.Status.NodeName = claim.Name
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		claim.StatusConditions().SetTrue(condition)
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Annotations: claim.Annotations, Labels: labels.Merge(claim.Labels, labels.Set{
			corev1.LabelHostname: claim.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID, Taints: claim.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if err := errors.Join(s.Store.Create(ctx, claim), s.Store.Create(ctx, node)); err != nil {
		return err
	}
	return errors.Join(s.checkDrift(ctx, claim.Name), s.cluster.UpdateNode(ctx, node))
}

// destinationsOf returns the node that each pod was planned for.
func destinationsOf(command coredisruption.Command, claims []*karpv1.NodeClaim) map[types.UID]string {
	destinations := map[types.UID]string{}
	for _, node := range command.Results.ExistingNodes {
		for _, pod := range node.Pods {
			destinations[pod.UID] = node.Name()
		}
	}
	for i, replacement := range command.Replacements {
		for _, pod := range replacement.Pods {
			destinations[pod.UID] = claims[i].Name
		}
	}
	return destinations
}

// removeNode gives a pod that was planned for no node to the first replacement. Core plans no pods for a static NodePool.
func (s *simulation) removeNode(ctx context.Context, c *coredisruption.Candidate, destinations map[types.UID]string, replacements []*karpv1.NodeClaim) error {
	for _, pod := range s.Store.podsByNode[c.Name()] {
		s.cluster.DeletePod(client.ObjectKeyFromObject(pod))
		destination := destinations[pod.UID]
		if len(replacements) > 0 {
			destination = cmp.Or(destination, replacements[0].Name)
		}
		if destination == "" || !podutils.IsReschedulable(pod) {
			continue
		}
		if err := s.cluster.UpdatePod(ctx, s.Store.bind(pod, destination)); err != nil {
			return err
		}
	}
	delete(s.Store.podsByNode, c.Name())
	s.cluster.DeleteNode(c.Node.Name)
	s.cluster.DeleteNodeClaim(c.NodeClaim.Name)
	resolved, err := s.InstanceTypes.ForNodeClaim(ctx, c.NodeClaim)
	if err != nil {
		return err
	}
	s.freed = s.freed.Plus(resolved.Set.Offer(kube.PlanOf(c.NodeClaim.Labels)).Need)
	return errors.Join(s.Store.Delete(ctx, c.NodeClaim), s.Store.Delete(ctx, c.Node))
}
