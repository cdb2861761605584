# An OR that names the event time applies after the watermark.
name: where-or-time-watermark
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
  SELECT window.start AS w, k, count(*) AS n FROM source WHERE k = 'a' OR second(ts) = 20 GROUP BY window(ts, '1 minute'), k
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
