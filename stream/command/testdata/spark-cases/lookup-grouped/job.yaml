# A lookup that is grouped, sorted and cut before the join.
name: lookup-grouped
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
  WITH top AS (SELECT k, max(floor) AS highest, count(*) AS n FROM stores GROUP BY k ORDER BY highest DESC LIMIT 2)
  SELECT s.k, v, highest, n FROM top RIGHT JOIN source s ON s.k = top.k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
