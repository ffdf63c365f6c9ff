{{- $budget := .Values.podDisruptionBudget }}
{{- if $budget.enabled }}
{{- $hasMin := not (kindIs "invalid" $budget.minAvailable) }}
{{- $hasMax := not (kindIs "invalid" $budget.maxUnavailable) }}
{{- if and $hasMin $hasMax }}
{{- fail "podDisruptionBudget.minAvailable and maxUnavailable are both set; unset one" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "karpenter-upcloud.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
spec:
  {{- if $hasMin }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ ternary $budget.maxUnavailable 1 $hasMax | toJson }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "karpenter-upcloud.selectorLabels" . | nindent 6 }}
{{- end }}
