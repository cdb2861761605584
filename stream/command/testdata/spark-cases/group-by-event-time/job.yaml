# The event time itself closes groups.
name: group-by-event-time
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
  SELECT ts, k, sum(v) AS total FROM source GROUP BY ts, k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
