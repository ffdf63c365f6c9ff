{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "karpenter-upcloud.fullname" . }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "karpenter-upcloud.serviceAccountName" .) }}
# RBAC cannot narrow `create` by name or type. Without this policy, the controller could mint a token for any
# ServiceAccount in kube-system, or delete any Secret there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-the-controller
      expression: {{ printf "request.userInfo.username == %q" $user | quote }}
  variables:
    - name: secret
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
    - name: data
      expression: "variables.secret.?data.orValue({})"
  validations:
    - expression: "request.operation != 'UPDATE'"
      reason: Forbidden
      message: karpenter-upcloud may not change a Secret in kube-system
    - expression: >-
        variables.secret.type == 'bootstrap.kubernetes.io/token' &&
        variables.secret.metadata.name.matches('^bootstrap-token-[a-z0-9]{6}$') &&
        variables.secret.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'karpenter-upcloud'
      reason: Forbidden
      message: karpenter-upcloud may create and delete only its own bootstrap tokens in kube-system
    # A Secret's values reach the policy in base64.
    - expression: >-
        variables.data[?'auth-extra-groups'].orValue('') == '{{ b64enc "system:bootstrappers:karpenter-upcloud" }}'
      reason: Forbidden
      message: a token of karpenter-upcloud must be in the group system:bootstrappers:karpenter-upcloud alone
    - expression: >-
        request.operation == 'DELETE' || (
          variables.data[?'expiration'].orValue('') != '' &&
          variables.data.all(key, key in
            ['token-id', 'token-secret', 'description', 'expiration', 'usage-bootstrap-authentication', 'auth-extra-groups']))
      reason: Forbidden
      message: a token of karpenter-upcloud must expire, and may be used only to authenticate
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
