# Without a watermark, a row with no time is in no window.
name: window-null-time
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
query: |
  SELECT window.start AS w, count(*) AS n FROM source GROUP BY window(ts, '1 minute')
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
