# Estimates are the same as Spark's, not only close to the truth.
name: functions-sketches
source:
  type: files
  path: in
  format: json
  schema: n INT
  max_files_per_batch: 1
query: |
  SELECT n, approx_count_distinct(v) AS ints, approx_count_distinct(concat('user-', v)) AS texts, approx_count_distinct(v, 0.01) AS fine,
    percentile_approx(v * 37 % 101, 0.9) AS p90, percentile_approx(v, 0.5) FILTER (WHERE n < 5000) AS p50
  FROM source LATERAL VIEW explode(sequence(1, n)) t AS v GROUP BY n
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
