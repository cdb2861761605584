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
  SELECT session_window.start, k, count(*) AS n FROM source GROUP BY session_window(ts, '50 seconds'), k
sink:
  type: delta
  path: out
trigger: once
