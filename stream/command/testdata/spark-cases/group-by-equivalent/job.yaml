# An item may spell its key in another way.
name: group-by-equivalent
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
  SELECT CAST(ts AS DATE) AS day, size(tags) + 1 AS size, count(*) AS n FROM source GROUP BY to_date(ts), 1 + size(tags)
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
