apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: sample
  namespace: team
  uid: 0123abcd-4567-4890-8123-456789abcdef
  generation: 2
spec:
  program:
    inline: "import datetime as dt\nfrom decimal import Decimal\nfrom operator import\
      \ add\n\nimport kubereduce as kr\n\n\ndef words(path, line):\n    kr.count(\"\
      lines\")\n    return [(word, 1) for word in line.split()]\n\n\ndef main(job,\
      \ top):\n    keys = [b\"\\xff\", Decimal(\"1.50\"), dt.date(2024, 1, 31), dt.datetime(2024,\
      \ 1, 31, 12)]\n    keys += [(\"DE\", dt.date(2024, 1, 31)), \"plain\"]\n   \
      \ job.pairs((key, number) for number, key in enumerate(keys)).write(\"typed\"\
      )\n    sales = job.read(\"s3://released/in/sales.csv\", types={\"units\": \"\
      int\"})\n    sales.map(lambda path, row: [(None, row)]).write(\"sales\", \"\
      csv\")\n    units = sales.map(lambda path, row: [(row[\"shop\"], row[\"units\"\
      ])]).reduce_by_key(add).cache()\n    units.sort_by_key().write(\"units\", \"\
      parquet\")\n    job.read().map(words).reduce_by_key(add).write(\"words\", \"\
      text\")\n    job.pairs((number % 3, number * 100) for number in range(top)).reduce_by_key(add).write(\"\
      sums\")\n    return {\"units\": dict(sorted(units.collect()))}\n"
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
  suspend: true
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 60
status:
  phase: Suspended
  message: set spec.suspend to false to go on
  conditions:
  - type: Suspended
    status: 'True'
    reason: Suspended
    message: ''
    lastTransitionTime: '2026-01-01T02:30:00Z'
  observedGeneration: 2
  round: 7
  map:
    total: 2
    done: 2
    running: 0
    failed: 0
    totalBytes: 0
    doneBytes: 0
    pods: 0
    progress: 2/2
  reduce:
    total: 2
    done: 1
    running: 0
    failed: 0
    totalBytes: 0
    doneBytes: 0
    pods: 0
    progress: 1/2
  counters:
    lines: 4
  failures:
  - reason: Exception
    message: ValueError
    task: map task 0
    attempt: 1
    split: 0:0:64
  locality:
    ruledBytes: 200
    localBytes: 100
    percent: 50
  resolved:
    image: kubereduce:0.1.0
    storage:
      scratchPath: s3://released/_kubereduce
  pods:
    incarnation: 1
    workers: 4
    tasksDone: 20
    memory:
      map: 2147483648
