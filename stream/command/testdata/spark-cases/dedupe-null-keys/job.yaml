# Null keys are equal, and a forgotten key may come again.
name: dedupe-null-keys
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
watermark:
  column: ts
  delay: 10 seconds
dedupe: [k]
query: |
  SELECT k, v FROM source
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
