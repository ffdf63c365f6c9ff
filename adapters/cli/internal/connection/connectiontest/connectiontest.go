// Package connectiontest gives the commands' tests a fake Kubernetes cluster and the simulated UpCloud that it belongs to.
package connectiontest

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// Environment is a cluster with the CRDs installed, in which every user has every permission.
type Environment struct {
	Cluster *connection.Cluster
	// Clientset is Cluster.API.
	Clientset *kubefake.Clientset
	Cloud     *upcloudtest.Cloud
	UpCloud   *upcloud.Client
}

// New returns an Environment that holds these objects.
func New(tb testing.TB, objects ...client.Object) *Environment {
	tb.Helper()
	core.SetGlobals()
	ca, _, err := cert.GenerateSelfSignedCertKey("cluster", nil, nil)
	require.NoError(tb, err)
	env := &Environment{Clientset: kubefake.NewSimpleClientset()}
	env.Cloud, env.UpCloud = testenv.Cloud(tb, upcloudtest.Config{Endpoint: "https://127.0.0.1:1", CA: ca})
	env.Clientset.PrependReactor("create", "subjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &authorizationv1.SubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: true}}, nil
	})
	builder := testenv.Kubernetes(objects...).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme))
	testenv.WithIndex(builder, "reason", func(e *corev1.Event) string { return e.Reason })
	testenv.WithIndex(builder, "involvedObject.uid", func(e *corev1.Event) string { return string(e.InvolvedObject.UID) })
	env.Cluster = connection.New(builder.Build(), env.Clientset, &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	return env
}

// Forbid takes away the right to list one kind.
func (e *Environment) Forbid(kind client.ObjectList) {
	e.Cluster.Client = forbidding{e.Cluster.Client, reflect.TypeOf(kind)}
}

type forbidding struct {
	client.Client

	kind reflect.Type
}

func (f forbidding) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if reflect.TypeOf(list) == f.kind {
		return apierrors.NewForbidden(schema.GroupResource{Resource: f.kind.String()}, "", errors.New("no right"))
	}
	return f.Client.List(ctx, list, options...)
}
