# EXCEPT drops fields of structs, and after USING a table's * starts with the key.
name: star-except-fields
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
  SELECT s.* EXCEPT (geo.lat, geo.loc.zip), l.* EXCEPT (k) FROM source s LEFT JOIN stores l USING (k)
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
