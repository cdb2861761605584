# A generator joined with LATERAL. A row that it drops is far ahead, to show whether that moves the watermark.
name: lateral-join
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
  SELECT window.start AS w, t.tag, count(*) AS n FROM source, LATERAL explode(tags) AS t(tag) GROUP BY window(ts, '1 minute'), t.tag
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
