# ORDER BY ALL, percentile_cont, and FROM before SELECT.
name: order-by-all
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, tags ARRAY<STRING>
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
query: |
  FROM source SELECT k, percentile_cont(0.25) WITHIN GROUP (ORDER BY size(tags)) AS p GROUP BY ALL ORDER BY ALL DESC LIMIT 2
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
