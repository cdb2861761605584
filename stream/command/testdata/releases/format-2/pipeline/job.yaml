name: minutes
sources:
 more: {type: files, path: in, schema: k STRING}
 source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, v INT
  watermark: {column: ts, delay: 10 seconds}
checkpoint: out/_checkpoints/minutes
views:
 minutes: |
  SELECT window.start AS w, k, count(*) AS n, sum(v) AS total
  FROM source
  GROUP BY window(ts, '1 minute'), k
outputs:
  totals: {query: "SELECT k, count(*) AS n FROM more GROUP BY k", output_mode: update,
    sink: {type: delta, path: totals}}
  early: {query: SELECT * FROM minutes WHERE n > 1, sink: {type: delta, path: early}}
  output: {query: SELECT * FROM minutes, sink: {type: delta, path: out}}
trigger: once
