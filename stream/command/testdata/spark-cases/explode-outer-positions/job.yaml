# Outer generators keep rows without elements.
name: explode-outer-positions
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
  SELECT k, p, tag FROM source LATERAL VIEW OUTER posexplode(tags) t AS p, tag
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
