# A row whose inner-join key is null is removed before the watermark sees it.
name: lookup-null-key-watermark
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
lookups:
  stores:
    type: files
    path: stores.csv
    format: csv
    schema: k STRING, region STRING, floor BIGINT
query: |
  SELECT window.start AS w, region, count(*) AS n FROM source JOIN stores USING (k) GROUP BY window(ts, '1 minute'), region
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
