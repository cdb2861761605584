# A row whose array is empty is removed before the watermark sees it.
name: explode-empty-watermark
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT, tags ARRAY<STRING>
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
query: |
  SELECT window.start AS w, tag, count(*) AS n FROM source LATERAL VIEW explode(tags) t AS tag GROUP BY window(ts, '1 minute'), tag
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
