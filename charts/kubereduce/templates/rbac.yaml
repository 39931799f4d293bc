apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubereduce.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
{{- range .Values.namespaces | default (list "") }}
{{- include "kubereduce.grant" (list $ "jobs" . (include "kubereduce.jobRules" $)) }}
{{- end }}
{{- include "kubereduce.grant" (list . "nodes" "" (include "kubereduce.nodeRules" .)) }}
{{- include "kubereduce.grant" (list . "lease" .Release.Namespace (include "kubereduce.leaseRules" .)) }}
{{- if not .Values.keySecretName }}
{{- include "kubereduce.grant" (list . "key" .Release.Namespace (include "kubereduce.blankRules" (include "kubereduce.keySecretName" .))) }}
{{- end }}
{{- if include "kubereduce.cleanupSeconds" . }}
{{- include "kubereduce.grant" (list . "cleanup" .Release.Namespace (include "kubereduce.noteRules" .)) }}
{{- end }}
