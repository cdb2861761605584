# A gap that is null, zero or negative filters its row out.
name: session-gap-not-positive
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
  SELECT session_window.start AS s, session_window.end AS e, k, count(*) AS n FROM source GROUP BY session_window(ts, concat(v, ' seconds')), k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
