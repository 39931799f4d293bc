# The store of the end-to-end tests on kind or on a cluster named by kubeconfig.
# KUBEREDUCE_E2E_MINIO_IMAGE replaces the image with any other whose entry point is `minio`.
apiVersion: v1
kind: Namespace
metadata:
  name: kubereduce-e2e-minio
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Service
metadata: {name: minio, namespace: kubereduce-e2e-minio}
spec:
  selector: {app: minio}
  ports: [{name: s3, port: 9000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: minio, namespace: kubereduce-e2e-minio}
spec:
  selector:
    matchLabels: {app: minio}
  template:
    metadata:
      labels: {app: minio}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      # The tests stop and drain workers, so keep to a control-plane node where there is one.
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
        - name: minio
          image: cgr.dev/chainguard/minio:latest
          args: [server, /data, --certs-dir, /tmp/certs]
          env:
            - {name: MINIO_ROOT_USER, value: minioadmin}
            - {name: MINIO_ROOT_PASSWORD, value: minioadmin}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: HOME, value: /tmp}
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: 9000}
            periodSeconds: 2
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
