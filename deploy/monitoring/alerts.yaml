# Prometheus alert rules for gpulotd. They expect a scrape job named gpulot; see docs/monitoring.md.
groups:
  - name: gpulot
    rules:
      - alert: GpulotDown
        expr: up{job="gpulot"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: gpulotd on {{ $labels.instance }} does not answer
          description: Running jobs go on, but no waiting job starts.

      - alert: GpulotDriverFault
        expr: gpulot_driver_state{state!~"ok|absent|released"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The GPU driver on {{ $labels.instance }} is {{ $labels.state }}
          description: The queue waits. 'gpulot gpus' gives the cause.

      # A driver's fault makes every card unhealthy, and has an alert of its own.
      - alert: GpulotCardFault
        expr: >-
          gpulot_gpu_health{health!~"healthy|drained"}
          unless on (instance) gpulot_driver_state{state!~"ok|absent|released"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.hostname }} is {{ $labels.health }}
          description: It gets no jobs. 'gpulot gpus' gives the reason.

      - alert: GpulotCardHot
        expr: max by (instance, hostname, gpu, UUID) (DCGM_FI_DEV_GPU_TEMP{job="gpulot"}) > 87
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.hostname }} is at {{ $value }} °C

      - alert: GpulotQueueStopped
        expr: gpulot_queue_paused == 1 or gpulot_settings_valid == 0 or gpulot_cluster_linked == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: gpulotd on {{ $labels.instance }} cannot start jobs, or refuses new ones
          description: "'gpulot status' gives the cause."

      - alert: GpulotLongWait
        expr: gpulot_queue_longest_wait_seconds > 24 * 3600
        labels: {severity: info}
        annotations:
          summary: A job on {{ $labels.instance }} has waited {{ $value | humanizeDuration }}

      - alert: GpulotJobOnWrongCard
        expr: gpulot_drift{kind="stray"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} of {{ $labels.user }} uses a card that it was not given

      - alert: GpulotJobOverShare
        expr: gpulot_drift{kind="overrun"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} of {{ $labels.user }} has more than its share of {{ $labels.UUID }}

      - alert: GpulotMemoryLeftBehind
        expr: gpulot_drift{kind="leftover"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} has ended, but left memory on {{ $labels.UUID }}

      - alert: GpulotCardIdleWhileJobsWait
        expr: gpulot_drift{kind="idle"} and on (instance) gpulot_queue_longest_wait_seconds > 0
        for: 20m
        labels: {severity: info}
        annotations:
          summary: Job {{ $labels.job_id }} of {{ $labels.user }} holds a card that it does not use

      - alert: GpulotHookFailing
        expr: increase(gpulot_hook_failures_total[1h]) > 0 or increase(gpulot_hook_drops_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The hook on {{ $labels.instance }} fails or falls behind
          description: gpulotd's log has its output.
