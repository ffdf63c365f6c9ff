package apiserver

import (
	"io/fs"
	"reflect"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
)

// builtInKinds are those that the scheduler, the controllers and the kubelets use, by API version.
// Those of RBAC, CronJobs and ResourceQuotas are only stored.
var builtInKinds = map[string]struct{ namespaced, clusterScoped []string }{
	"v1": {
		namespaced: []string{
			"ConfigMap", "Event", "LimitRange", "PersistentVolumeClaim", "Pod", "PodTemplate", "ReplicationController",
			"ResourceQuota", "Secret", "Service", "ServiceAccount",
		},
		clusterScoped: []string{"Namespace", "Node", "PersistentVolume"},
	},
	"apps/v1":                      {namespaced: []string{"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"}},
	"batch/v1":                     {namespaced: []string{"CronJob", "Job"}},
	"certificates.k8s.io/v1":       {clusterScoped: []string{"CertificateSigningRequest"}},
	"coordination.k8s.io/v1":       {namespaced: []string{"Lease"}},
	"policy/v1":                    {namespaced: []string{"PodDisruptionBudget"}},
	"rbac.authorization.k8s.io/v1": {namespaced: []string{"Role", "RoleBinding"}, clusterScoped: []string{"ClusterRoleBinding"}},
	"resource.k8s.io/v1":           {namespaced: []string{"ResourceClaim"}, clusterScoped: []string{"DeviceClass", "ResourceSlice"}},
	"scheduling.k8s.io/v1":         {clusterScoped: []string{"PriorityClass"}},
	"storage.k8s.io/v1": {
		namespaced:    []string{"CSIStorageCapacity"},
		clusterScoped: []string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"},
	},
}

// kind is one resource and its objects.
type kind struct {
	gvk      schema.GroupVersionKind
	resource schema.GroupResource
	goType   reflect.Type
	// crd is nil for a built-in kind.
	crd *structural.Structural

	objects map[client.ObjectKey]client.Object
	// changedAt is the resource version of the last change.
	changedAt int
	watchers  []*watcher
}

// addKinds panics only in a build whose own CRDs are broken. It leaves out a CRD whose Go type is not in client-go's scheme.
func (s *Server) addKinds() {
	for version, kinds := range builtInKinds {
		for _, name := range kinds.namespaced {
			s.addBuiltIn(schema.FromAPIVersionAndKind(version, name), meta.RESTScopeNamespace)
		}
		for _, name := range kinds.clusterScoped {
			s.addBuiltIn(schema.FromAPIVersionAndKind(version, name), meta.RESTScopeRoot)
		}
	}
	for _, path := range lo.Must(fs.Glob(deploy.Manifests, deploy.CRDs)) {
		var crd apiextensionsv1.CustomResourceDefinition
		lo.Must0(yaml.Unmarshal(lo.Must(deploy.Manifests.ReadFile(path)), &crd))
		s.addCRD(crd.Spec)
	}
}

func (s *Server) addBuiltIn(gvk schema.GroupVersionKind, scope meta.RESTScope) {
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	s.addKind(gvk, plural, scope, nil)
}

func (s *Server) addCRD(spec apiextensionsv1.CustomResourceDefinitionSpec) {
	version, _ := lo.Find(spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
	groupVersion := schema.GroupVersion{Group: spec.Group, Version: version.Name}
	gvk := groupVersion.WithKind(spec.Names.Kind)
	if !scheme.Scheme.Recognizes(gvk) {
		return
	}
	scope := meta.RESTScopeRoot
	if spec.Scope == apiextensionsv1.NamespaceScoped {
		scope = meta.RESTScopeNamespace
	}
	var properties apiextensions.JSONSchemaProps
	lo.Must0(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &properties, nil))
	s.addKind(gvk, groupVersion.WithResource(spec.Names.Plural), scope, lo.Must(structural.NewStructural(&properties)))
}

func (s *Server) addKind(gvk schema.GroupVersionKind, plural schema.GroupVersionResource, scope meta.RESTScope, crd *structural.Structural) {
	k := &kind{
		gvk: gvk, resource: plural.GroupResource(), goType: reflect.TypeOf(lo.Must(scheme.Scheme.New(gvk))), crd: crd,
		objects: map[client.ObjectKey]client.Object{},
	}
	s.byType[k.goType] = k
	s.byResource[plural] = k
	s.mapper.AddSpecific(gvk, plural, plural, scope)
}

// Mapper takes the place of discovery, which is not served.
func (s *Server) Mapper() meta.RESTMapper { return s.mapper }

func (k *kind) newObject() client.Object {
	return reflect.New(k.goType.Elem()).Interface().(client.Object)
}

// defaulter holds Kubernetes' own defaults of the built-in kinds.
var defaulter = func() *runtime.Scheme {
	defaults := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		appsdefaults.RegisterDefaults, batchdefaults.RegisterDefaults, coredefaults.RegisterDefaults, storagedefaults.RegisterDefaults)
	lo.Must0(builder.AddToScheme(defaults))
	return defaults
}()

// decode reads JSON or protobuf, and applies the kind's defaults.
func (k *kind) decode(body []byte) (client.Object, error) {
	object := k.newObject()
	if k.crd == nil {
		err := decodeInto(body, object)
		defaulter.Default(object)
		return object, err
	}
	// The Go type would hide which fields were left out.
	var content map[string]any
	if err := utiljson.Unmarshal(body, &content); err != nil {
		return nil, err
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(content, k.crd)
	defaulting.Default(content, k.crd)
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(content, object)
}

func decodeInto(body []byte, object runtime.Object) error {
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, object)
	return err
}
