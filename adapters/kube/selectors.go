package kube

import (
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SelectedNode returns the node whose pods a list asks for, or "".
func SelectedNode(options []client.ListOption) string {
	selector := (&client.ListOptions{FieldSelector: fields.Everything()}).ApplyOptions(options).FieldSelector
	name, _ := selector.RequiresExactMatch("spec.nodeName")
	return name
}
