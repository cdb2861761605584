# A gap of a day follows the calendar over a clock change.
name: session-day-gap
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
timezone: Europe/Berlin
query: |
  SELECT session_window.start AS s, session_window.end AS e, k, count(*) AS n FROM source GROUP BY session_window(ts, '1 day'), k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
