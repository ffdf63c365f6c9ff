// Package v1alpha2 is the UpCloudNodeClass API, and the keys that the provider
// puts on NodeClaims and Nodes.
//
// +groupName=karpenter.k8s.upcloud
// +kubebuilder:object:generate=true
package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API's group and its one kind.
const (
	Group = "karpenter.k8s.upcloud"
	Kind  = "UpCloudNodeClass"
)

// AddToScheme registers the API's types.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: Group, Version: "v1alpha2"}
	metav1.AddToGroupVersion(scheme, version)
	scheme.AddKnownTypes(version, &UpCloudNodeClass{}, &UpCloudNodeClassList{})
}
