# The image of the operator, and of every job that names none. Build it from the project's Dockerfile.
image:
  repository: "" # Required.
  tag: "" # By default, the chart's appVersion.
  digest: "" # Such as sha256:0123..., in place of the tag.
  pullPolicy: "" # By default, Kubernetes chooses by the tag.
# For the operator's pods and jobs' pods, so each such Secret must exist in the jobs' namespaces too.
imagePullSecrets: []

# The namespaces whose jobs the operator runs. Empty means all of them.
namespaces: []

# Defaults for each job's spec.storage: endpoint, secretName, region, caBundle, scratchPath.
# The Secret is looked up in the job's own namespace.
storage: {}
# A pod template that each job's spec.template is merged over.
jobTemplate: {}
# Requests and limits for each resource that a job does not name itself. They are bent to fit its namespace's LimitRange
# and quota. Unless set here, a worker requests 1 CPU and 1Gi for each, and a coordinator 100m and 256Mi of up to 1Gi.
jobResources:
  coordinator:
    requests: {ephemeral-storage: 256Mi}
  map:
    requests: {ephemeral-storage: 1Gi}
  reduce:
    requests: {ephemeral-storage: 1Gi}

# One replica holds a Lease and works. Any others stand by.
replicas: 1
logLevel: INFO
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: # Kubernetes would leave the operator on a lost node for five minutes.
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
affinity: {} # By default, replicas prefer different nodes.
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Each job's key derives from the entry `key` (32 or more random characters) of this Secret in the release's namespace.
# By default the chart makes a blank one, which the operator fills in and an uninstall keeps.
keySecretName: ""

# Remove what a deleted or expired job has left in its store, with that job's credentials. Output is never removed.
cleanup:
  enabled: true
  afterSeconds: 60 # From its deletion, so that whoever follows the job can still read its result and logs.

crds:
  # Turn off for a second release in one cluster, or to manage the CRDs yourself.
  install: true

admissionPolicy:
  # Without it, whoever may create a job can run pods, and so read every Secret of that namespace.
  # With crds.install off, turning this off leaves an installed policy for you to delete.
  enabled: true

rbac:
  # Add jobs to the built-in view, edit and admin roles.
  aggregate: true

serviceMonitor:
  enabled: false # Needs the Prometheus Operator's CRDs.
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false # Alerts. Needs the Prometheus Operator's CRDs too.
  labels: {}

dashboard:
  enabled: false # A ConfigMap for Grafana's sidecar, which finds it by these labels.
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # Who may reach the operator's metrics, as NetworkPolicy peers. Empty means anyone.
  metricsFrom: []
  # Where job pods get a policy too. By default, in `namespaces`.
  jobNamespaces: []

# A MinIO for trying things out. Its data lasts only as long as its pod. It starts with a bucket `data` that has some
# text under books/, and becomes the jobs' default store unless `storage` names an endpoint or a Secret.
demoMinio:
  enabled: false
  image: cgr.dev/chainguard/minio:latest # Any image whose entry point is `minio`.
  runAsUser: 65532 # Many such images name no user. Left out on OpenShift, which assigns one, or if null.
  # Where to put its credentials for jobs. By default, in `namespaces`, or else in `default`.
  jobNamespaces: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

fullnameOverride: ""
