# Many rounds on the same pods, over a graph given as lines of `source target` under s3://data/graph/.
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: pagerank
spec:
  program:
    builtin: pagerank
  params:
    iterations: 10
  input:
    paths: [s3://data/graph/]
  output:
    path: s3://data/ranks/
  map:
    parallelism: 2
    resources:
      requests: {cpu: 500m, memory: 2Gi}
      limits: {cpu: 2} # Two processes in each pod.
    memoryCeiling: 8Gi
  reduce:
    parallelism: 2
