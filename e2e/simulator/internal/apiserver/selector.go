package apiserver

import (
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// selector returns which objects a list or a watch is for.
func (r request) selector() (func(client.Object) bool, error) {
	byLabel, err := labels.Parse(r.query.Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(r.query.Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	for _, requirement := range byField.Requirements() {
		if !(selectableFields{r.kind.newObject()}).Has(requirement.Field) {
			return nil, fmt.Errorf("field label not supported: %s", requirement.Field)
		}
	}
	namespace := r.key.Namespace
	return func(object client.Object) bool {
		isInNamespace := namespace == "" || object.GetNamespace() == namespace
		return isInNamespace && byField.Matches(selectableFields{object}) && byLabel.Matches(labels.Set(object.GetLabels()))
	}, nil
}

// selectableFields implements fields.Fields.
type selectableFields struct{ object client.Object }

func (f selectableFields) Has(field string) bool {
	_, has := f.lookUp(field)
	return has
}

func (f selectableFields) Get(field string) string {
	value, _ := f.lookUp(field)
	return value
}

func (f selectableFields) lookUp(field string) (value string, has bool) {
	switch field {
	case "metadata.name":
		return f.object.GetName(), true
	case "metadata.namespace":
		return f.object.GetNamespace(), true
	}
	switch object := f.object.(type) {
	case *corev1.Pod:
		if field == "status.phase" {
			return string(object.Status.Phase), true
		}
		return object.Spec.NodeName, field == "spec.nodeName"
	case *corev1.Event:
		return object.Reason, field == "reason"
	case *certificatesv1.CertificateSigningRequest:
		return object.Spec.SignerName, field == "spec.signerName"
	}
	return "", false
}
