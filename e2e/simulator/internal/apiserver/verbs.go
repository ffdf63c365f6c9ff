package apiserver

import (
	"net/http"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var success = asObject(metav1.Status{Status: metav1.StatusSuccess})

func (r request) patchType() types.PatchType { return types.PatchType(r.header.Get("Content-Type")) }

func (s *Server) handle(r request) (runtime.Object, error) {
	stored := r.kind.objects[r.key]
	switch {
	case r.key.Name == "" && r.method == http.MethodGet:
		return s.list(r)
	case r.key.Name == "" && r.method == http.MethodPost:
		return s.post(r)
	case r.patchType() == types.ApplyYAMLPatchType:
		return s.apply(r, stored)
	case stored == nil:
		return nil, apierrors.NewNotFound(r.kind.resource, r.key.Name)
	}
	return s.handleObject(r, stored)
}

func (s *Server) handleObject(r request, stored client.Object) (runtime.Object, error) {
	switch r.subresource {
	case "binding":
		return success, s.bind(r, stored.(*corev1.Pod))
	case "eviction":
		return success, s.evict(r, stored.(*corev1.Pod))
	case "", "status", "approval":
	default:
		return nil, apierrors.NewNotFound(r.kind.resource, r.key.Name+"/"+r.subresource)
	}
	switch r.method {
	case http.MethodGet:
		return stored, nil
	case http.MethodPut:
		return s.put(r, stored, r.body)
	case http.MethodPatch:
		return s.patch(r, stored, r.patchType(), r.body)
	case http.MethodDelete:
		return success, s.handleDelete(r, stored)
	}
	return nil, apierrors.NewMethodNotSupported(r.kind.resource, r.method)
}

func (s *Server) list(r request) (runtime.Object, error) {
	matches, err := r.selector()
	if err != nil {
		return nil, err
	}
	gvk := r.kind.gvk.GroupVersion().WithKind(r.kind.gvk.Kind + "List")
	list := lo.Must(scheme.Scheme.New(gvk)).(client.ObjectList)
	list.GetObjectKind().SetGroupVersionKind(gvk)
	list.SetResourceVersion(strconv.Itoa(s.version))
	items := lo.Map(r.kind.sorted(matches), func(object client.Object, _ int) runtime.Object { return object })
	return list, meta.SetList(list, items)
}

func (s *Server) post(r request) (client.Object, error) {
	object, err := r.kind.decode(r.body)
	if err != nil {
		return nil, err
	}
	object.SetNamespace(r.key.Namespace)
	if request, isRequest := object.(*certificatesv1.CertificateSigningRequest); isRequest {
		request.Spec.Username, request.Spec.Groups, err = s.authenticate(r)
		if err != nil {
			return nil, err
		}
	}
	return object, s.create(r.actor, object)
}

func (s *Server) put(r request, stored client.Object, body []byte) (client.Object, error) {
	sent, err := r.kind.decode(body)
	if err != nil {
		return nil, err
	}
	next, err := s.merge(stored, sent, r.subresource != "")
	if err == nil && !r.query.Has("dryRun") {
		s.replace(r.actor, stored, next)
	}
	return next, err
}

func (s *Server) patch(r request, stored client.Object, patchType types.PatchType, patch []byte) (client.Object, error) {
	patched, err := patchedJSON(stored, patchType, patch)
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", r.kind.resource, r.key.Name, err.Error(), 0, false)
	}
	return s.put(r, stored, patched)
}

func patchedJSON(stored client.Object, patchType types.PatchType, patch []byte) ([]byte, error) {
	original := formatJSON.encode(stored)
	switch patchType {
	case types.StrategicMergePatchType:
		return strategicpatch.StrategicMergePatch(original, patch, stored)
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.Apply(original)
	default:
		return jsonpatch.MergePatch(original, patch)
	}
}

// apply is server-side apply for an object that one client applies. It removes what that has applied before and now leaves out.
func (s *Server) apply(r request, stored client.Object) (applied client.Object, err error) {
	if stored == nil {
		applied, err = s.post(r)
	} else {
		applied, err = s.reapply(r, stored)
	}
	if err == nil {
		s.lastApplied[applied.GetUID()] = r.body
	}
	return applied, err
}

func (s *Server) reapply(r request, stored client.Object) (client.Object, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(s.lastApplied[stored.GetUID()], r.body, formatJSON.encode(stored))
	if err != nil {
		return nil, err
	}
	return s.patch(r, stored, types.MergePatchType, patch)
}

func (s *Server) handleDelete(r request, stored client.Object) error {
	options := &metav1.DeleteOptions{}
	if len(r.body) > 0 {
		if err := decodeInto(r.body, options); err != nil {
			return err
		}
	}
	err := s.checkPreconditions(stored, options)
	if err == nil {
		s.delete(r.actor, stored, options.GracePeriodSeconds)
	}
	return err
}
