# Count the words of every file under s3://data/books/.
#   kubectl apply -f examples/wordcount.yaml
#   kubectl wait --for=condition=Complete mrj/wordcount --timeout=10m
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: wordcount
spec:
  program:
    builtin: wordcount
  input:
    paths: [s3://data/books/]
  output:
    path: s3://data/counts/
  # The store is the chart's default. To name another, with a Secret of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY:
  # storage: {endpoint: "http://minio.minio:9000", secretName: s3}
  map:
    parallelism: 4
  reduce:
    parallelism: 2
