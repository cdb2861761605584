# An aggregate without keys has its row even when no row reaches it.
name: update-global-filtered
source:
  type: files
  path: in
  format: json
  schema: k STRING, ts TIMESTAMP, v BIGINT
  max_files_per_batch: 1
query: |
  SELECT 1 AS one, count(*) AS n, sum(v) AS total FROM source WHERE v > 100
output_mode: update
sink:
  type: delta
  path: out/table
  key: [one]
checkpoint: out/checkpoint
trigger: available_now
