package cloudprovider_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// largeEnvironment offers all of UpCloud's plans, every quota set, a NodeClass with user data, and 300 nodes.
func largeEnvironment(b *testing.B) (*environment, *karpv1.NodeClaim) {
	b.Helper()
	plans := testenv.WholeCatalog()
	env := newEnvironment(b, plans, in(v1alpha2.LabelFamily, "GPU", "CLOUDNATIVE"))
	for _, limit := range []string{"cores", "memory", "gpus", "public_ipv4", "storage_maxiops", "storage_standard", "storage_hdd", "storage_total"} {
		env.cloud.SetLimit(limit, 1<<30)
	}
	require.NoError(b, env.config.Catalog.Refresh(b.Context()))
	env.editClass(func(c *v1alpha2.UpCloudNodeClass) {
		c.Spec.PlanFilter = &v1alpha2.PlanFilter{IncludeDiscontinued: true}
		c.Spec.Labels = map[string]v1alpha2.LabelValue{"team": "shop"}
		c.Spec.UserData = "#cloud-config\npackages: [htop, jq]\nruncmd:\n  - sysctl -w vm.max_map_count=262144\n"
	})
	claim := env.launch(env.claim())
	for i := range 299 {
		clone := claim.DeepCopy()
		clone.Name = fmt.Sprint("clone-", i)
		clone.ResourceVersion = ""
		require.NoError(b, env.kube.Create(b.Context(), clone))
	}
	env.config.Client = cacheOf(b, env.kube)
	env.restart()
	b.Logf("%d plans, of which %d are offered", len(plans.Plans), len(env.instanceTypes()))
	return env, claim
}

// cacheOf is the manager's kind of cache, filled once. The fake client itself takes milliseconds for each read.
func cacheOf(b *testing.B, source client.Reader) client.Reader {
	b.Helper()
	filled, err := cache.New(&rest.Config{Host: "127.0.0.1:1"}, cache.Options{
		Mapper: testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme),
		NewInformer: func(_ toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			var list client.ObjectList = &karpv1.NodeClaimList{}
			if _, isClass := kind.(*v1alpha2.UpCloudNodeClass); isClass {
				list = &v1alpha2.UpCloudNodeClassList{}
			}
			return toolscache.NewSharedIndexInformer(listOnly{&toolscache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
					return list, source.List(ctx, list)
				},
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
			}}, kind, resync, indexers)
		},
	})
	require.NoError(b, err)
	go func() { _ = filled.Start(b.Context()) }()
	require.True(b, filled.WaitForCacheSync(b.Context()))
	return filled
}

// listOnly keeps an informer from asking for its first list as a watch.
type listOnly struct{ *toolscache.ListWatch }

func (listOnly) IsWatchListSemanticsUnSupported() bool { return true }

func BenchmarkGetInstanceTypes(b *testing.B) {
	env, _ := largeEnvironment(b)
	calls := len(env.cloud.Calls())
	for b.Loop() {
		if _, err := env.GetInstanceTypes(b.Context(), env.pool); err != nil {
			b.Fatal(err)
		}
	}
	require.Len(b, env.cloud.Calls(), calls, "no I/O")
}

func BenchmarkGetDriftStatus(b *testing.B) {
	env, claim := largeEnvironment(b)
	// Only the last of the checks finds this, so all of them run.
	claim.Annotations[v1alpha2.AnnotationHash] = "outdated"
	calls := len(env.cloud.Calls())
	for b.Loop() {
		if drifted, err := env.GetDriftStatus(b.Context(), claim); drifted.Reason != "NodeClassDrifted" {
			b.Fatal(drifted.Reason, err)
		}
	}
	require.Len(b, env.cloud.Calls(), calls, "no I/O")
}
