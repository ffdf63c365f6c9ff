{{- if and .Values.admissionPolicy.enabled (include "karpenter-upcloud.patchesPods" .) }}
{{- $name := printf "%s-pods" (include "karpenter-upcloud.fullname" .) }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "karpenter-upcloud.serviceAccountName" .) }}
# RBAC cannot narrow `patch` by field. Without this policy, the controller could change the image of any pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
  matchConditions:
    - name: is-the-controller
      expression: {{ printf "request.userInfo.username == %q" $user | quote }}
  variables:
    - name: before
      expression: "dyn(oldObject)"
    - name: after
      expression: "dyn(object)"
    - name: tolerationsBefore
      expression: "variables.before.spec.?tolerations.orValue([])"
    - name: tolerationsAfter
      expression: "variables.after.spec.?tolerations.orValue([])"
    - name: hash
      expression: "'pod-template-hash'"
    - name: releasedHash
      expression: "'karpenter.k8s.upcloud/released-pod-template-hash'"
    - name: labelsBefore
      expression: "oldObject.metadata.?labels.orValue({})"
    - name: labelsAfter
      expression: "object.metadata.?labels.orValue({})"
    - name: annotationsBefore
      expression: "oldObject.metadata.?annotations.orValue({})"
    - name: annotationsAfter
      expression: "object.metadata.?annotations.orValue({})"
  validations:
    - expression: >-
        variables.after.spec.all(field, field == 'tolerations' ||
          field in variables.before.spec && variables.after.spec[field] == variables.before.spec[field]) &&
        variables.before.spec.all(field, field in variables.after.spec) &&
        ['finalizers', 'ownerReferences', 'generateName'].all(field,
          variables.after.metadata[?field] == variables.before.metadata[?field])
      reason: Forbidden
      message: karpenter-upcloud may change nothing of a pod but its tolerations, and the marks of its release from a ReplicaSet
    - expression: >-
        [variables.labelsBefore, variables.labelsAfter].all(labels, labels.all(key,
          key in [variables.hash, variables.releasedHash] || variables.labelsBefore[?key] == variables.labelsAfter[?key])) &&
        [variables.annotationsBefore, variables.annotationsAfter].all(annotations, annotations.all(key,
          key == 'karpenter.k8s.upcloud/released-at' || variables.annotationsBefore[?key] == variables.annotationsAfter[?key]))
      reason: Forbidden
      message: karpenter-upcloud may change no label or annotation of a pod but the marks of its release from a ReplicaSet
    # The two labels keep their values, or exchange them. So a pod can return only to the ReplicaSet that it left.
    - expression: >-
        variables.labelsAfter == variables.labelsBefore ||
        variables.labelsAfter[?variables.hash] == variables.labelsBefore[?variables.releasedHash] &&
        variables.labelsAfter[?variables.releasedHash] == variables.labelsBefore[?variables.hash] &&
        !(variables.hash in variables.labelsBefore && variables.releasedHash in variables.labelsBefore)
      reason: Forbidden
      message: karpenter-upcloud may only rename a pod's label pod-template-hash, and rename it back
    - expression: >-
        variables.tolerationsBefore.all(toleration, toleration in variables.tolerationsAfter) &&
        variables.tolerationsAfter.all(toleration, toleration in variables.tolerationsBefore ||
          toleration.?key.orValue('') == 'karpenter.k8s.upcloud/reservation' &&
          toleration.?operator.orValue('') == 'Equal' && toleration.?effect.orValue('') == 'NoSchedule')
      reason: Forbidden
      message: karpenter-upcloud may only add a toleration of one karpenter.k8s.upcloud/reservation taint
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
