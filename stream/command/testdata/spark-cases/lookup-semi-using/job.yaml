# A semi join with USING also puts the key first.
name: lookup-semi-using
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, geo STRUCT<city STRING, lat DOUBLE, loc STRUCT<zip STRING, code INT>>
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
  SELECT *, s.k AS own FROM source s LEFT SEMI JOIN stores USING (k)
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
