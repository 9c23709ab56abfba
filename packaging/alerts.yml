# Example Prometheus rules for a scrape job named ffkv. docs/monitoring.md describes the metrics.
groups:
  - name: ffkv
    rules:
      - alert: FfkvDown
        expr: up{job="ffkv"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. If its log failed, its last line says so."
      - alert: FfkvNotReady
        expr: ffkv_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is still recovering or stopping. Its log shows the progress."
      - alert: FfkvDiskFull
        expr: ffkv_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes until its disk has space."
      - alert: FfkvOutOfMemory
        expr: increase(ffkv_errors_total{code="OOM"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes. Delete keys, or raise max_memory."
      - alert: FfkvInsertsRefused
        expr: increase(ffkv_refused_inserts_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A filter on {{ $labels.instance }} refuses items, and so will not find them."
      - alert: FfkvCheckpointsFail
        expr: increase(ffkv_checkpoint_failures_total[15m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The log of {{ $labels.instance }} grows until a checkpoint succeeds."
      - alert: FfkvCheckpointOld
        # Three times the default checkpoint_interval.
        expr: ffkv_checkpoint_age_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no checkpoint for {{ $value | humanizeDuration }}."
      - alert: FfkvMemoryNearLimit
        expr: ffkv_memory_used_bytes / (ffkv_memory_limit_bytes > 0) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of max_memory."
      - alert: FfkvFilterNearLimit
        expr: ffkv_filters_near_limit > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} filters on {{ $labels.instance }} are nine tenths full. Its log names them."
      - alert: FfkvSlowDisk
        expr: histogram_quantile(0.99, rate(ffkv_wal_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }}, and so do strict writes."
      - alert: FfkvConnectionsNearLimit
        expr: ffkv_connections / ffkv_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near max_connections."
      - alert: FfkvWrongPasswords
        expr: rate(ffkv_errors_total{code="WRONGPASS"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} keep giving wrong passwords. Its log has their addresses."
      - alert: FfkvReloadFailed
        expr: ffkv_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has kept its old users and certificates. Its log says why."
      - alert: FfkvCertificateExpires
        expr: ffkv_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
