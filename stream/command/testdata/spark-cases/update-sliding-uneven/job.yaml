# Update mode over windows whose slide does not divide their length, with an offset.
name: update-sliding-uneven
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
  SELECT window.start AS w, k, count(*) AS n, first(v) AS head, last(v) AS tail FROM source GROUP BY window(ts, '50 seconds', '20 seconds', '-7 seconds'), k
output_mode: update
sink:
  type: delta
  path: out/table
  key: [w, k]
checkpoint: out/checkpoint
trigger: available_now
