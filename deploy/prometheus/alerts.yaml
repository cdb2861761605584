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
        expr: increase(ingest_failures_total[5m]) > 0 and increase(ingest_batches_total[5m]) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} keeps failing and commits nothing. Its log has the cause."
      - alert: IngestStalled
        expr: ingest_stalled_seconds > 600
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.name }} makes no progress and has no error. A server that it uses may be frozen."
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
          sum without (outcome) (rate(ingest_output_rows_total{outcome=~"malformed|future|error|late"}[15m]))
            / sum without (outcome) (rate(ingest_output_rows_total{outcome="read"}[15m])) > 0.01
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.name }} rejects over 1% of the records for {{ $labels.output }}. See its rejects table."
      - alert: IngestColumnTurnedNull
        expr: ingest_source_null_columns > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "A column of {{ $labels.source }} in {{ $labels.name }} has turned null. ingest status names it."
      - alert: IngestStateFarPastMemory
        expr: sum without (operator, step) (ingest_step_state_checkpoint_bytes) / ingest_memory_limit_bytes > 10
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "The state of {{ $labels.name }} is ten times memory_limit. Batches are slower, and need room in state_dir."
      - alert: IngestCompactionFailing
        expr: |
          increase(ingest_compactions_total{result="failed"}[6h]) > 2
            and ignoring (result) increase(ingest_compactions_total{result="committed"}[6h]) == 0
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.name }} cannot compact its table, so small files pile up. Its log has the cause."
