{{- /*
Templates, because Helm never upgrades what is in a chart's crds/ folder.
Kept on uninstall, because deleting a CRD deletes every resource of its kind.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $ours := dict "annotations" (dict "helm.sh/resource-policy" "keep") "labels" (include "kubereduce.labels" $ | fromYaml) }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $ours) | toYaml }}
{{- end }}
{{- end }}
