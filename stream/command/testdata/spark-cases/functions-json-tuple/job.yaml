# json_tuple makes one row, whatever the text.
name: functions-json-tuple
source:
  type: files
  path: in
  format: json
  schema: id INT, ts TIMESTAMP, url STRING, body STRING, line STRING, tags ARRAY<STRING>, attrs MAP<STRING,STRING>, items ARRAY<STRUCT<sku STRING, qty INT>>, amount DECIMAL(12,2), status STRING
  max_files_per_batch: 1
query: |
  SELECT id, j.* FROM source LATERAL VIEW json_tuple(body, 'user', 'n', 'price', 'absent') j AS who, n, price, absent
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
