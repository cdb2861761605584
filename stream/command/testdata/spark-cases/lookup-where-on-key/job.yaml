# A condition on the lookup side of an equal key also applies to the stream, before the watermark.
name: lookup-where-on-key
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
  SELECT window.start AS w, region, count(*) AS n FROM source s JOIN stores l ON s.k = l.k WHERE l.k <> 'b' GROUP BY window(ts, '1 minute'), region
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
