{{- $name := include "kubereduce.fullname" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubereduce.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  selector: {{- include "kubereduce.operatorSelector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "kubereduce.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "kubereduce.operatorSelector" . | nindent 6 }}
  endpoints:
    # With honorLabels, `namespace` stays the jobs' and does not become the operator's.
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "kubereduce.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "kubereduce-metrics" (printf "%s-metrics" $name) | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "kubereduce.labels" . | fromYaml) (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  kubereduce.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
