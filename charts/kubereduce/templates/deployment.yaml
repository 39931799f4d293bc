{{- $name := include "kubereduce.fullname" . }}
{{- $jobDefaults := printf `{"storage":%s,"template":%s,"resources":%s}` (include "kubereduce.storage" .) (include "kubereduce.jobTemplate" .) (.Values.jobResources | default dict | toJson) }}
{{- /* Polls are mutual TLS already, and go round a mesh's proxy at both ends. */}}
{{- $mesh := dict "traffic.sidecar.istio.io/excludeOutboundPorts" "8470" "config.linkerd.io/skip-outbound-ports" "8470" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "kubereduce.operatorSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "kubereduce.operatorSelector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- mergeOverwrite $mesh (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{- include "kubereduce.podSecurityContext" . | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "kubereduce.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [python, -m, kubereduce_operator]
          env:
            - {name: KUBEREDUCE_IMAGE, value: {{ include "kubereduce.image" . | quote }}}
            # Every dollar sign is doubled, or Kubernetes would expand it.
            - {name: KUBEREDUCE_JOB_DEFAULTS, value: {{ $jobDefaults | replace "$" "$$" | quote }}}
            - {name: KUBEREDUCE_NAMESPACES, value: {{ join "," .Values.namespaces | quote }}}
            - {name: KUBEREDUCE_LEASE, value: {{ $name }}}
            - {name: KUBEREDUCE_LOG_LEVEL, value: {{ .Values.logLevel }}}
            - {name: KUBEREDUCE_CLEANUP_SECONDS, value: {{ include "kubereduce.cleanupSeconds" . | quote }}}
            {{- if not .Values.keySecretName }}
            - {name: KUBEREDUCE_KEY_SECRET, value: {{ include "kubereduce.keySecretName" . }}}
            {{- end }}
            {{- if .Values.demoMinio.enabled }}
            - {name: KUBEREDUCE_DEMO_SECRET, value: {{ $name }}-minio}
            - {name: KUBEREDUCE_DEMO_NAMESPACES, value: {{ include "kubereduce.demoNamespaces" . | quote }}}
            {{- end }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Fails when the reconcile loop is stuck, not only when the process is.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "kubereduce.containerSecurityContext" . | nindent 12 }}
      {{- with .Values.keySecretName }}
          volumeMounts:
            - {name: key, mountPath: /var/run/kubereduce/operator, readOnly: true}
      volumes:
        - name: key
          secret:
            secretName: {{ quote . }}
            items: [{key: key, path: key}]
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "kubereduce.operatorSelector" . | nindent 20 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "kubereduce.operatorSelector" . | nindent 6 }}
{{- end }}
