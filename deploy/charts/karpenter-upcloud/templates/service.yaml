apiVersion: v1
kind: Service
metadata:
  name: {{ include "karpenter-upcloud.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "karpenter-upcloud.selectorLabels" . | fromYaml) (include "karpenter-upcloud.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    {{- include "karpenter-upcloud.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
