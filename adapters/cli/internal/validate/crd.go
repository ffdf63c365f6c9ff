package validate

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/deploy"
)

// crdSchema validates an object against one of the built-in CRDs, with the API server's own code.
type crdSchema struct {
	apiVersion string
	structure  *structural.Structural
	openAPI    validation.SchemaValidator
	rules      func() *cel.Validator
}

// These panic only in a build whose own CRDs are broken.
var (
	poolSchema  = sync.OnceValue(func() *crdSchema { return lo.Must(loadSchema("_nodepools.yaml")) })
	classSchema = sync.OnceValue(func() *crdSchema { return lo.Must(loadSchema("_upcloudnodeclasses.yaml")) })
)

func loadSchema(suffix string) (*crdSchema, error) {
	paths, _ := fs.Glob(deploy.Manifests, strings.TrimSuffix(deploy.CRDs, ".yaml")+suffix)
	text, err := deploy.Manifests.ReadFile(strings.Join(paths, ""))
	if err != nil {
		return nil, err
	}
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &definition); err != nil {
		return nil, err
	}
	version := definition.Spec.Versions[0]
	properties := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, properties, nil); err != nil {
		return nil, err
	}
	s := &crdSchema{apiVersion: definition.Spec.Group + "/" + version.Name}
	s.structure, err = structural.NewStructural(properties)
	if err != nil {
		return nil, err
	}
	s.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.structure, true, celconfig.PerCallLimit) })
	s.openAPI, _, err = validation.NewSchemaValidator(properties)
	return s, err
}

// admit changes the object as the API server would before storing it. It returns
// the paths of the unknown fields that it dropped, and all schema violations.
func (s *crdSchema) admit(object *unstructured.Unstructured) (unknown []string, errs field.ErrorList) {
	delete(object.Object, "status")
	malformed, unknown := objectmeta.CoerceWithOptions(nil, object.Object, s.structure, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		errs = append(errs, malformed)
	} else {
		object.SetNamespace("")
		object.SetManagedFields(nil)
		if object.GetName() == "" && object.GetGenerateName() != "" {
			object.SetName(object.GetGenerateName() + "xxxxx")
		}
		errs = metavalidation.ValidateObjectMetaAccessor(object, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	}
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structure)
	defaulting.Default(object.Object, s.structure)
	errs = append(errs, validation.ValidateCustomResource(nil, object.Object, s.openAPI)...)
	return unknown, append(errs, listtype.ValidateListSetsAndMaps(nil, s.structure, object.Object)...)
}

// checkRules runs the schema's CEL rules over an object that has been admitted.
func (s *crdSchema) checkRules(ctx context.Context, object *unstructured.Unstructured) field.ErrorList {
	errs, _ := s.rules().Validate(ctx, nil, s.structure, object.Object, nil, celconfig.RuntimeCELCostBudget)
	return errs
}

// siblings returns the field names that are valid at the same level as path.
func (s *crdSchema) siblings(path string) []string {
	parent := s.structure
	steps := strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		name, _, isItem := strings.Cut(step, "[")
		parent = new(parent.Properties[name])
		if isItem && parent.Items != nil {
			parent = parent.Items
		}
	}
	return slices.Collect(maps.Keys(parent.Properties))
}

// awsFields says what takes the place of each field of an EC2NodeClass.
var awsFields = map[string]string{
	"spec.tags":                             "use spec.serverLabels",
	"spec.blockDeviceMappings":              "use spec.storage, with size, tier and encrypted",
	"spec.amiFamily":                        "use spec.templateUUID, or leave it out to follow the cluster's version",
	"spec.amiSelectorTerms":                 "use spec.templateUUID, or leave it out to follow the cluster's version",
	"spec.securityGroupSelectorTerms":       "use spec.firewall",
	"spec.associatePublicIPAddress":         "use spec.publicNetworkAccess",
	"spec.placementGroupSelector":           "use spec.serverGroupUUID",
	"spec.networkInterfaces":                "use spec.utilityNetworkAccess and spec.publicNetworkAccess",
	"spec.instanceStorePolicy":              "use spec.storage, because a server has only its root disk",
	"spec.subnetSelectorTerms":              "remove it, because nodes join the cluster's own network",
	"spec.role":                             "remove it, because a server has no identity at UpCloud",
	"spec.instanceProfile":                  "remove it, because a server has no identity at UpCloud",
	"spec.metadataOptions":                  "remove it, because UpCloud's metadata service has no such settings",
	"spec.detailedMonitoring":               "remove it, because UpCloud has no such setting",
	"spec.capacityReservationSelectorTerms": "remove it, because UpCloud has no capacity reservations",
	"spec.ipPrefixCount":                    "remove it, because Cilium gives pods their addresses",
	"spec.context":                          "remove it, because UpCloud has no such setting",
	"spec.kubelet.podsPerCore":              "use spec.kubelet.maxPods",
	"spec.kubelet.cpuCFSQuota":              "use spec.kubeletArgs with cpu-cfs-quota",
}

// describeUnknown explains a field that the schema lacks.
func describeUnknown(schema *crdSchema, path string) (message, fix string) {
	if fix, isAWS := awsFields[path]; isAWS && schema == classSchema() {
		return "it is a field of AWS's EC2NodeClass", fix
	}
	if path == templateSpec+".kubelet" {
		return "there is no such field", "move it to the UpCloudNodeClass's spec.kubelet"
	}
	return "there is no such field", spelling.DidYouMean(path[strings.LastIndex(path, ".")+1:], schema.siblings(path), "remove it, or check its indentation")
}
