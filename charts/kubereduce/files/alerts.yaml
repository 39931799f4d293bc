# Prometheus rules. `job` is the name of the operator's Service. The last rule needs kube-state-metrics.
groups:
  - name: kubereduce
    rules:
      - alert: KubereduceNoLeader
        expr: >-
          absent(kubereduce_leader{job="kubereduce-metrics"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No operator is working, so no pod is started or replaced."
      - alert: KubereduceReconcileFailing
        expr: >-
          sum(rate(kubereduce_reconcile_errors_total{job="kubereduce-metrics"}[5m]))
          > 0.2 * sum(rate(kubereduce_reconcile_duration_seconds_count{job="kubereduce-metrics"}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the operator's passes fail. Its log says why."
      - alert: KubereduceBacklog
        expr: >-
          max(kubereduce_queue_depth{job="kubereduce-metrics"}) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The operator is behind. Its API server may be slow."
      - alert: KubereduceJobsWaiting
        expr: >-
          max(kubereduce_jobs_waiting{job="kubereduce-metrics"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs have waited for pods for an hour. `kubectl get mrj -A` says why."
      - alert: KubereduceJobsFailing
        expr: >-
          sum by (namespace) (increase(kubereduce_jobs_finished_total{job="kubereduce-metrics", phase="Failed"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "A job in {{ $labels.namespace }} has failed in the last hour."
      - alert: KubereduceStoreThrottling
        expr: >-
          sum by (namespace) (rate(kubereduce_store_throttled_requests_total{job="kubereduce-metrics"}[10m]))
          > 0.05 * sum by (namespace) (rate(kubereduce_store_requests_total{job="kubereduce-metrics"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The store throttles over 5% of the requests from {{ $labels.namespace }}."
      - alert: KubereduceCleanupOverdue
        expr: >-
          max(kubereduce_cleanups_overdue{job="kubereduce-metrics"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A job's clean-up cannot be arranged. The operator's log says why."
      - alert: KubereduceCleanupFailed
        expr: >-
          kube_job_failed{condition="true", job_name=~".+-[0-9a-f]{6}-cleanup"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.job_name }} has failed. `kubereduce gc` removes what is left."
