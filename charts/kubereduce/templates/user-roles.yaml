{{- /* Neither role may write a status, which is where the operator pins a job's image and storage. */}}
{{- $read := list "get" "list" "watch" }}
{{- $verbs := dict "view" $read "edit" (concat $read (list "create" "update" "patch" "delete" "deletecollection")) }}
{{- range $role, $allowed := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubereduce.fullname" $ }}-{{ $role }}
  labels:
    {{- include "kubereduce.labels" $ | nindent 4 }}
    {{- if $.Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
  - {apiGroups: [kubereduce.dev], resources: [mapreducejobs, scheduledmapreducejobs], verbs: {{ toJson $allowed }}}
  - {apiGroups: [kubereduce.dev], resources: [mapreducejobs/status, scheduledmapreducejobs/status], verbs: [get]}
{{- end }}
