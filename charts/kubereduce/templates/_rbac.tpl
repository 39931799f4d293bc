{{/*
A role and its binding to the operator. Takes (list $ SUFFIX NAMESPACE RULES); with no namespace it is cluster-wide.
Its name holds the release's namespace, so that releases of one name in two namespaces do not collide.
*/}}
{{- define "kubereduce.grant" -}}
{{- $root := index . 0 -}}
{{- $account := include "kubereduce.fullname" $root -}}
{{- $name := printf "%s:%s:%s" $account $root.Release.Namespace (index . 1) -}}
{{- $namespace := index . 2 -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) -}}
{{- $metadata := dict "name" $name "labels" (include "kubereduce.labels" $root | fromYaml) -}}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end -}}

{{/* docs/operating.md justifies each of these permissions, and a test holds the two together. */}}
{{- define "kubereduce.jobRules" -}}
- {apiGroups: [kubereduce.dev], resources: [mapreducejobs], verbs: [get, list, watch, create, delete]}
- {apiGroups: [kubereduce.dev], resources: [scheduledmapreducejobs], verbs: [get, list, watch]}
- {apiGroups: [kubereduce.dev], resources: [mapreducejobs/status, scheduledmapreducejobs/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
- {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list, watch]}
{{- if include "kubereduce.cleanupSeconds" . }}
- {apiGroups: [batch], resources: [jobs], verbs: [create]}
{{- end }}
{{- end -}}

{{- define "kubereduce.nodeRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- end -}}

{{- define "kubereduce.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "kubereduce.fullname" . }}]
  verbs: [get, update]
{{- end -}}

{{/* Takes the name of a Secret that the chart leaves blank. */}}
{{- define "kubereduce.blankRules" -}}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}], verbs: [get, update]}
{{- end -}}

{{- define "kubereduce.noteRules" -}}
- {apiGroups: [""], resources: [configmaps], verbs: [list, create, delete]}
{{- end -}}
