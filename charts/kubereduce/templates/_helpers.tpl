{{/* Short enough to leave room for a suffix within a label value. */}}
{{- define "kubereduce.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-kubereduce" .Release.Name) (contains "kubereduce" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "kubereduce.instanceLabels" -}}
app.kubernetes.io/name: kubereduce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kubereduce.labels" -}}
{{ include "kubereduce.instanceLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "kubereduce.operatorSelector" -}}
{{ include "kubereduce.instanceLabels" . }}
app.kubernetes.io/component: operator
{{- end -}}

{{- define "kubereduce.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "set image.repository to an image built from the project's Dockerfile" $image.repository -}}
{{- if $image.digest -}}
{{ $repository }}@{{ $image.digest }}
{{- else -}}
{{- /* A tag of digits arrives from a values file as a float, which would print as 2.0250101e+07. */ -}}
{{ $repository }}:{{ ternary $image.tag (int64 $image.tag | toString) (kindIs "string" $image.tag) | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "kubereduce.keySecretName" -}}
{{- .Values.keySecretName | default (printf "%s-key" (include "kubereduce.fullname" .)) -}}
{{- end -}}

{{/*
The operator fills in the key and the demo password, so that every render is the same. But one that an earlier chart made
must stay in the manifest, or Helm would remove it. This gives that one in base64, if any. Takes (list $ SECRET ENTRY).
*/}}
{{- define "kubereduce.inheritedSecret" -}}
{{- $existing := lookup "v1" "Secret" (index . 0).Release.Namespace (index . 1) -}}
{{- if not (dig "metadata" "annotations" "kubereduce.dev/filled-in" "" $existing) -}}
{{- dig "data" (index . 2) "" $existing -}}
{{- end -}}
{{- end -}}

{{- define "kubereduce.demoNamespaces" -}}
{{- $jobNamespaces := .Values.demoMinio.jobNamespaces | default .Values.namespaces | default (list "default") -}}
{{- append $jobNamespaces .Release.Namespace | uniq | join " " -}}
{{- end -}}

{{/* Empty if deleted jobs are not cleaned up. An upgrade with --reuse-values may lack these values. */}}
{{- define "kubereduce.cleanupSeconds" -}}
{{- $cleanup := .Values.cleanup | default dict -}}
{{- if dig "enabled" true $cleanup }}{{ dig "afterSeconds" 60 $cleanup | int64 }}{{ end -}}
{{- end -}}

{{- define "kubereduce.storage" -}}
{{- $storage := deepCopy .Values.storage -}}
{{- if and .Values.demoMinio.enabled (not $storage.endpoint) (not $storage.secretName) -}}
{{- $name := printf "%s-minio" (include "kubereduce.fullname" .) -}}
{{- $_ := set $storage "endpoint" (printf "http://%s.%s:9000" $name .Release.Namespace) -}}
{{- $_ := set $storage "secretName" $name -}}
{{- end -}}
{{- toJson $storage -}}
{{- end -}}

{{/* jobTemplate, with what it takes to pull the image wherever the template does not say otherwise. */}}
{{- define "kubereduce.jobTemplate" -}}
{{- $template := deepCopy .Values.jobTemplate -}}
{{- $spec := $template.spec | default dict -}}
{{- with .Values.imagePullSecrets -}}
{{- $_ := set $spec "imagePullSecrets" (concat . ($spec.imagePullSecrets | default list) | uniq) -}}
{{- end -}}
{{- with .Values.image.pullPolicy -}}
{{- $main := dict "name" "main" "imagePullPolicy" . -}}
{{- $others := list -}}
{{- range $spec.containers -}}
{{- if eq (.name | default "main") "main" -}}
{{- $main = mergeOverwrite $main . -}}
{{- else -}}
{{- $others = append $others . -}}
{{- end -}}
{{- end -}}
{{- $_ := set $spec "containers" (prepend $others $main) -}}
{{- end -}}
{{- set $template "spec" $spec | toJson -}}
{{- end -}}

{{/* With the next one, this passes Pod Security `restricted`. The UID is the image's, or one that the cluster assigns. */}}
{{- define "kubereduce.podSecurityContext" -}}
runAsNonRoot: true
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "kubereduce.containerSecurityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}
