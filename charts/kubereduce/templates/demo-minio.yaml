{{- if .Values.demoMinio.enabled }}
{{- $name := printf "%s-minio" (include "kubereduce.fullname" .) }}
{{- $password := include "kubereduce.inheritedSecret" (list . $name "AWS_SECRET_ACCESS_KEY") }}
{{- $selector := printf "%s\napp.kubernetes.io/component: minio" (include "kubereduce.instanceLabels" .) }}
{{- range include "kubereduce.demoNamespaces" . | splitList " " }}
{{- include "kubereduce.grant" (list $ "demo" . (include "kubereduce.blankRules" $name)) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- include "kubereduce.labels" $ | nindent 4 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc "kubereduce-demo" }}
  {{- with $password }}
  AWS_SECRET_ACCESS_KEY: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http-s3, port: 9000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 2
      securityContext:
        {{- include "kubereduce.podSecurityContext" . | nindent 8 }}
        {{- if and .Values.demoMinio.runAsUser (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        runAsUser: {{ int64 .Values.demoMinio.runAsUser }}
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: minio
          image: {{ .Values.demoMinio.image | quote }}
          args: [server, /data, --certs-dir, /tmp/certs]
          env:
            - {name: MINIO_ROOT_USER, valueFrom: {secretKeyRef: {name: {{ $name }}, key: AWS_ACCESS_KEY_ID}}}
            - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}, key: AWS_SECRET_ACCESS_KEY}}}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: HOME, value: /tmp}
          ports:
            - {name: s3, containerPort: 9000}
          resources: {{- toYaml .Values.demoMinio.resources | nindent 12 }}
          securityContext: {{- include "kubereduce.containerSecurityContext" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
        # In the same pod, so that a replacement pod gets its sample data too.
        - name: samples
          image: {{ include "kubereduce.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [python, -c, {{ .Files.Get "files/demo_samples.py" | quote }}]
          env: # By key, so that the container waits until the operator has filled the password in.
            {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ $name }}, key: {{ . }}}}}
            {{- end }}
          readinessProbe:
            exec: {command: [test, -e, /tmp/samples-ready]}
            periodSeconds: 2
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext: {{- include "kubereduce.containerSecurityContext" . | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
