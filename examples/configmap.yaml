# The file that ran on a laptop, unchanged, from a ConfigMap. Put examples/data/access.log in s3://data/logs/ first.
#   kubectl create configmap log-rollup --from-file=examples/log_rollup.py
#   kubectl apply -f examples/configmap.yaml
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: log-rollup
spec:
  program:
    configMap: {name: log-rollup, key: log_rollup.py}
  input:
    paths: [s3://data/logs/]
  output:
    path: s3://data/rollup/
    format: csv
    overwrite: true
  ttlSecondsAfterFinished: 3600
