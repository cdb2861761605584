# A sliding window made in a subquery, under an alias of the event time.
name: window-in-subquery
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
query: |
  SELECT w.start AS s, w.end AS e, k, sum(v) AS total
  FROM (SELECT window(t, '1 minute', '20 seconds') AS w, k, v FROM (SELECT ts AS t, k, v FROM source))
  GROUP BY w, k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
