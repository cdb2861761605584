name: minutes
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, v INT
watermark:
  column: ts
  delay: 10 seconds
dedupe: [ts, k]
query: |
  SELECT window, k, count(*) AS n, sum(v) AS total, sum(v * 1.5) AS exact, avg(v) AS mean, min(k) AS least, max(ts) AS latest,
    first(v) AS head, last(v) AS tail, max_by(ts, v) AS peak, count(DISTINCT v) AS kinds, approx_count_distinct(v) AS about,
    percentile_approx(v, 0.5) AS middle, round(stddev(v), 6) AS spread, bool_or(v > 5) AS high, collect_list(v) AS every
  FROM source GROUP BY window(ts, '3 minutes', '2 minutes'), k
sink:
  type: delta
  path: out
trigger: once
