# Each night, add yesterday's page views to a Parquet table as the partition day=YYYY-MM-DD.
# A night that is run again replaces its own day, and leaves the others as they are.
#   kubectl apply -f examples/nightly-table.yaml
#   kubereduce trigger page-views --from 2025-01-01 --to 2025-01-31
apiVersion: kubereduce.dev/v1alpha1
kind: ScheduledMapReduceJob
metadata:
  name: page-views
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Paris
  jobTemplate:
    spec:
      program:
        inline: |
          from datetime import date
          from operator import add

          import kubereduce as kr

          SCHEMA = {"day": date, "page": str, "views": "int32"}


          def main(job: kr.Job, day: date):
              views = job.read().map(lambda path, click: [(click["page"], 1)]).reduce_by_key(add)
              rows = views.map(lambda page, count: [(None, {"day": day, "page": page, "views": count})])
              rows.write(format="parquet", partition_by=["day"], schema=SCHEMA)
      params:
        day: "{scheduledTime-1d:%Y-%m-%d}"
      input:
        paths: ["s3://data/clicks/{scheduledTime-1d:%Y-%m-%d}/"]
      output:
        path: s3://data/views/
        replacePartitions: true
