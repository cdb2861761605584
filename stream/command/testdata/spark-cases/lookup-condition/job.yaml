# A left join with a condition beside its key.
name: lookup-condition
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
  SELECT s.k, v, region, floor FROM source s LEFT JOIN stores l ON s.k = l.k AND s.v > l.floor
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
