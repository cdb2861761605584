# HAVING on a grouping key removes rows before the watermark sees them.
name: having-key-watermark
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
query: |
  SELECT window.start AS w, k, count(*) AS n FROM source GROUP BY window(ts, '1 minute'), k HAVING k <> 'z' AND count(*) > 0
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
