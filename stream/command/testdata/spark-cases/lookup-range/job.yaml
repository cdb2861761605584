# A join with no equal key.
name: lookup-range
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
  SELECT s.k, v, l.k AS store, floor FROM source s JOIN stores l ON s.v BETWEEN l.floor AND l.floor + 1
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
