{{- $auth := .Values.config.auth }}
{{- if and $auth.token $auth.existingSecret }}
{{- fail "config.auth.token and config.auth.existingSecret are both set; unset one" }}
{{- else if not (or $auth.token $auth.existingSecret) }}
{{- fail "set config.auth.existingSecret to a Secret that holds an UpCloud API token, or config.auth.token to the token" }}
{{- else if $auth.token }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "karpenter-upcloud.secretName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
type: Opaque
data:
  {{ $auth.tokenKey | quote }}: {{ $auth.token | b64enc | quote }}
{{- end }}
