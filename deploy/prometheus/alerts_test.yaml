# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ingest",instance="gone"}', values: 0x60}
      - {series: 'ingest_failures_total{name="sick"}', values: 0+2x60}
      - {series: 'ingest_batches_total{name="sick"}', values: 5x60}
      - {series: 'ingest_stalled_seconds{name="sick"}', values: 0+60x60}
      - {series: 'ingest_source_null_columns{name="sick",source="s"}', values: 1x60}
      - {series: 'ingest_source_lag{name="sick"}', values: 1+1000x60}
      - {series: 'ingest_watermark_gap_seconds{name="sick"}', values: 3000+60x60}
      - {series: 'ingest_output_rows_total{name="sick",output="o",outcome="read"}', values: 0+100x60}
      - {series: 'ingest_output_rows_total{name="sick",output="o",outcome="late"}', values: 0+2x60}
      - {series: 'ingest_step_state_checkpoint_bytes{name="sick",operator="join",step="join"}', values: 1100x60}
      - {series: 'ingest_memory_limit_bytes{name="sick"}', values: 100x60}
      - {series: 'ingest_compactions_total{name="sick",result="failed"}', values: 0+1x60}
      - {series: 'ingest_compactions_total{name="sick",result="committed"}', values: 0x60}

      - {series: 'up{job="ingest",instance="there"}', values: 1x60}
      - {series: 'ingest_failures_total{name="well"}', values: 0+1x60}
      - {series: 'ingest_batches_total{name="well"}', values: 0+6x60}
      - {series: 'ingest_stalled_seconds{name="well"}', values: 20x60}
      - {series: 'ingest_source_null_columns{name="well",source="s"}', values: 0x60}
      - {series: 'ingest_source_lag{name="well"}', values: 90000-1000x60}
      - {series: 'ingest_watermark_gap_seconds{name="well"}', values: 310x60}
      - {series: 'ingest_output_rows_total{name="well",output="o",outcome="read"}', values: 0+1000x60}
      - {series: 'ingest_output_rows_total{name="well",output="o",outcome="late"}', values: 0+2x60}
      - {series: 'ingest_step_state_checkpoint_bytes{name="well",operator="join",step="join"}', values: 500x60}
      - {series: 'ingest_memory_limit_bytes{name="well"}', values: 100x60}
      - {series: 'ingest_compactions_total{name="well",result="failed"}', values: 0+1x60}
      - {series: 'ingest_compactions_total{name="well",result="committed"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (name, instance) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{name="sick"}', value: 8}
          - {labels: '{instance="gone"}', value: 1}
