{{- /* Ingress only. Where the API server, the store and a program's own services are differs from cluster to cluster. */}}
{{- if .Values.networkPolicy.enabled }}
{{- $name := include "kubereduce.fullname" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "kubereduce.operatorSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- range .Values.networkPolicy.jobNamespaces | default .Values.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-jobs
  namespace: {{ . | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: kubereduce.dev/role, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    # The operator's polls.
    - ports: [{port: 8470}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "kubereduce.operatorSelector" $ | nindent 14 }}
    # Workers' connections to their coordinator.
    - ports: [{port: 8471}]
      from:
        - podSelector:
            matchExpressions: [{key: kubereduce.dev/role, operator: In, values: [map, reduce]}]
    # A coordinator tells workers where it is.
    - ports: [{port: 8472}]
      from:
        - podSelector:
            matchLabels: {kubereduce.dev/role: coordinator}
{{- end }}
{{- end }}
