# Read each zone's logs on nodes of that zone. status.locality reports the share that was.
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: errors-by-zone
spec:
  program:
    builtin: grep
  params:
    pattern: '" 5\d\d '
  input:
    paths: [s3://data/logs/]
  output:
    path: s3://data/errors/
    format: text
  locality:
    policy: Preferred
    rules:
      - prefix: s3://data/logs/zone-a/
        nodeSelector: {topology.kubernetes.io/zone: zone-a}
      - prefix: s3://data/logs/zone-b/
        nodeSelector: {topology.kubernetes.io/zone: zone-b}
