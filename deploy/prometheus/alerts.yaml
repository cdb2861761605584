# Alerts for always-on jobs. The scrape job must be named ingest.
groups:
  - name: ingest
    rules:
      - alert: IngestDown
        expr: up{job="ingest"} == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Run ingest status on its job file."
      - alert: IngestFailing
        # A job that fails in each batch is ready for a moment between its tries.
        expr: increase(ingest_failures_total[5m]) > 0 and increase(ingest_batches_total[5m]) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} keeps failing and commits nothing. Its log has the cause."
      - alert: IngestFallingBehind
        expr: min_over_time(ingest_source_lag[30m]) > 0 and delta(ingest_source_lag[30m]) > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.name }} reads more slowly than its input arrives. Give it more cores."
      - alert: IngestWatermarkStale
        # Keep this well above the job's watermark.delay.
        expr: ingest_watermark_gap_seconds > 3600
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "The watermark of {{ $labels.name }} is over an hour old. ingest status says what holds it."
      - alert: IngestRejectingRecords
        expr: |
          sum without (outcome) (rate(ingest_rows_total{outcome=~"malformed|future|error|late"}[15m]))
            / sum without (outcome) (rate(ingest_rows_total{outcome="read"}[15m])) > 0.01
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.name }} rejects over 1% of its records. They are in its rejects table."
      - alert: IngestStateNearItsLimit
        expr: sum without (operator) (ingest_state_bytes) / ingest_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "The state of {{ $labels.name }} is past 80% of memory_limit, at which the job stops."
      - alert: IngestCompactionFailing
        expr: |
          increase(ingest_compactions_total{result="failed"}[6h]) > 2
            and ignoring (result) increase(ingest_compactions_total{result="committed"}[6h]) == 0
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.name }} cannot compact its table, so small files pile up. Its log has the cause."
