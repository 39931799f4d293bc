{{- if not .Values.keySecretName }}
{{- $name := include "kubereduce.keySecretName" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
  annotations:
    # Jobs outlive an uninstall, and their keys derive from this one.
    helm.sh/resource-policy: keep
{{- with include "kubereduce.inheritedSecret" (list . $name "key") }}
data:
  key: {{ quote . }}
{{- end }}
{{- end }}
