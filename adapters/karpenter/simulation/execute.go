package simulation

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// execute does at once what core's queue, the launches and kube-scheduler would do with a command.
func (s *preview) execute(ctx context.Context, method coredisruption.Method, command coredisruption.Command, allowed map[string]int) error {
	s.stack.ReleaseReplicas(command)
	before := s.freed
	claims, err := s.launchReplacements(ctx, command, core.AllBounds)
	if err != nil {
		s.freed = before
		s.report.overQuota(command, s.lackingQuota(ctx, command))
		return nil //nolint:nilerr // The report has it.
	}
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

func (s *preview) launchReplacements(
	ctx context.Context, command coredisruption.Command, bounds core.AccountBounds,
) (claims []*karpv1.NodeClaim, _ error) {
	for _, replacement := range command.Replacements {
		claim := replacement.ToNodeClaim()
		if _, err := s.launch(ctx, claim, bounds); err != nil {
			return nil, err
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

// lackingQuota says why the replacements cannot be launched.
func (s *preview) lackingQuota(ctx context.Context, command coredisruption.Command) string {
	levels := s.instanceTypes.Quota(s.within(ctx, core.AllBounds))
	before := s.freed
	_, err := s.launchReplacements(ctx, command, core.NoBounds)
	need := before.Minus(s.freed)
	s.freed = before
	if err != nil {
		return err.Error()
	}
	if shortfall, lacking := levels.Lacks(need); lacking {
		return "a replacement " + shortfall.String()
	}
	return "the cluster has as many nodes as its control plane's plan supports"
}

// addNode stores the NodeClaim with an initialized Node.
func (s *preview) addNode(ctx context.Context, claim *karpv1.NodeClaim) error {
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
	if err := errors.Join(s.store.Create(ctx, claim), s.store.Create(ctx, node)); err != nil {
		return err
	}
	return errors.Join(s.stack.UpdateConditions(ctx, claim), s.stack.Cluster.UpdateNode(ctx, node))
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
func (s *preview) removeNode(ctx context.Context, c *coredisruption.Candidate, destinations map[types.UID]string, replacements []*karpv1.NodeClaim) error {
	for _, pod := range s.store.podsByNode[c.Name()] {
		s.stack.Cluster.DeletePod(client.ObjectKeyFromObject(pod))
		destination := destinations[pod.UID]
		if len(replacements) > 0 {
			destination = cmp.Or(destination, replacements[0].Name)
		}
		if destination == "" || !podutils.IsReschedulable(pod) {
			continue
		}
		if err := s.stack.Cluster.UpdatePod(ctx, s.store.bind(pod, destination)); err != nil {
			return err
		}
	}
	delete(s.store.podsByNode, c.Name())
	s.stack.Cluster.DeleteNode(c.Node.Name)
	s.stack.Cluster.DeleteNodeClaim(c.NodeClaim.Name)
	need, err := s.instanceTypes.QuotaOf(ctx, c.NodeClaim)
	s.freed = s.freed.Plus(need)
	return errors.Join(err, s.store.Delete(ctx, c.NodeClaim), s.store.Delete(ctx, c.Node))
}
