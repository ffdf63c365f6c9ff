{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "karpenter-upcloud.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "karpenter-upcloud.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "karpenter-upcloud.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      # Karpenter's pod metrics have a namespace label of their own.
      honorLabels: true
      relabelings:
        # The dashboard and the alerts select on this, whatever the release is called.
        - {action: replace, targetLabel: job, replacement: karpenter-upcloud}
{{- end }}
