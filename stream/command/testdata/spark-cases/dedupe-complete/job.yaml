# Dedupe drops late rows even in complete mode.
name: dedupe-complete
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
dedupe: [v]
query: |
  SELECT k, count(*) AS n FROM source GROUP BY k
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
