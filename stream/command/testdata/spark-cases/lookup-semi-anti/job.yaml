# Semi and anti joins.
name: lookup-semi-anti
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
  SELECT k, v FROM (SELECT * FROM source s LEFT SEMI JOIN stores l ON s.k = l.k) s LEFT ANTI JOIN stores l ON s.k = l.k AND s.v > l.floor + 2
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
