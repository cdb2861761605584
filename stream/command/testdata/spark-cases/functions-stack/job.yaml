# stack fills its last row with nulls.
name: functions-stack
source:
  type: files
  path: in
  format: json
  schema: id INT, ts TIMESTAMP, url STRING, body STRING, line STRING, tags ARRAY<STRING>, attrs MAP<STRING,STRING>, items ARRAY<STRUCT<sku STRING, qty INT>>, amount DECIMAL(12,2), status STRING
  max_files_per_batch: 1
query: |
  SELECT id, stack(2, 'url', url, 'status') FROM source
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
