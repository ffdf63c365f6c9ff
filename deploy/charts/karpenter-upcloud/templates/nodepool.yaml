{{- $values := .Values.nodePool }}
{{- if $values.enabled }}
{{- $requirements := $values.requirements | default list }}
{{- with $values.excludeFamilies }}
{{- $requirements = append $requirements (dict "key" "karpenter.k8s.upcloud/instance-family" "operator" "NotIn" "values" .) }}
{{- end }}
{{- with $values.instanceTypes }}
{{- $requirements = append $requirements (dict "key" "node.kubernetes.io/instance-type" "operator" "In" "values" .) }}
{{- end }}
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: {{ $values.name | default "default" | quote }}
  labels:
    {{- include "karpenter-upcloud.labels" . | nindent 4 }}
  annotations:
    {{- /* Deleting a NodePool removes its nodes. A mistake in a values file must not cause that. */}}
    {{- include "karpenter-upcloud.keepAnnotations" $values.annotations | nindent 4 }}
spec:
  template:
    {{- with $values.labels }}
    metadata:
      labels:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    spec:
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: {{ $values.nodeClassName | default .Values.nodeClass.name | quote }}
      requirements:
        {{- toYaml $requirements | nindent 8 }}
      {{- with $values.taints }}
      taints:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      expireAfter: {{ quote $values.expireAfter }}
      {{- with $values.terminationGracePeriod }}
      terminationGracePeriod: {{ quote . }}
      {{- end }}
  {{- with $values.limits }}
  limits:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  disruption:
    consolidationPolicy: {{ quote $values.disruption.consolidationPolicy }}
    consolidateAfter: {{ quote $values.disruption.consolidateAfter }}
    {{- with $values.disruption.budgets }}
    budgets:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
