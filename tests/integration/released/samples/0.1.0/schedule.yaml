apiVersion: kubereduce.dev/v1alpha1
kind: ScheduledMapReduceJob
metadata:
  name: nightly
  namespace: team
spec:
  schedule: 30 2 * * *
  jobTemplate:
    spec:
      program:
        inline: "import datetime as dt\nfrom decimal import Decimal\nfrom operator\
          \ import add\n\nimport kubereduce as kr\n\n\ndef words(path, line):\n  \
          \  kr.count(\"lines\")\n    return [(word, 1) for word in line.split()]\n\
          \n\ndef main(job, top):\n    keys = [b\"\\xff\", Decimal(\"1.50\"), dt.date(2024,\
          \ 1, 31), dt.datetime(2024, 1, 31, 12)]\n    keys += [(\"DE\", dt.date(2024,\
          \ 1, 31)), \"plain\"]\n    job.pairs((key, number) for number, key in enumerate(keys)).write(\"\
          typed\")\n    sales = job.read(\"s3://released/in/sales.csv\", types={\"\
          units\": \"int\"})\n    sales.map(lambda path, row: [(None, row)]).write(\"\
          sales\", \"csv\")\n    units = sales.map(lambda path, row: [(row[\"shop\"\
          ], row[\"units\"])]).reduce_by_key(add).cache()\n    units.sort_by_key().write(\"\
          units\", \"parquet\")\n    job.read().map(words).reduce_by_key(add).write(\"\
          words\", \"text\")\n    job.pairs((number % 3, number * 100) for number\
          \ in range(top)).reduce_by_key(add).write(\"sums\")\n    return {\"units\"\
          : dict(sorted(units.collect()))}\n"
      params:
        top: 4
      input:
        paths:
        - s3://released/in/text.txt
        format: text
        splitSize: 64
      output:
        path: s3://released/out
        format: jsonl
        overwrite: true
      storage:
        secretName: store
        region: us-east-1
      map:
        parallelism: 3
        resources:
          limits:
            cpu: '1'
            memory: 1Gi
      reduce:
        parallelism: 1
        partitions: 2
      locality:
        rules:
        - prefix: s3://released/in/
          nodeSelector:
            rack: a
      maxAttempts: 2
      activeDeadlineSeconds: 3600
      ttlSecondsAfterFinished: 60
    metadata:
      labels:
        team: search
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
status:
  active:
  - nightly-1
  lastScheduleTime: '2026-01-01T02:30:00Z'
  observedGeneration: 1
