name: minutes
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, v INT
watermark:
  column: ts
  delay: 10 seconds
query: |
  SELECT window.start AS w, k, count(*) AS n, sum(v) AS total
  FROM source
  GROUP BY window(ts, '1 minute'), k
sink:
  type: delta
  path: out
  deletion_vectors: true
output_mode: update
trigger: once
