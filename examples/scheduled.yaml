# Count the words every night, into a folder named for the time of the run.
apiVersion: kubereduce.dev/v1alpha1
kind: ScheduledMapReduceJob
metadata:
  name: nightly-wordcount
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      program:
        builtin: wordcount
      input:
        paths: [s3://data/books/]
      output:
        path: s3://data/nightly/{scheduledTime}/
