# Aggregates, and the time of a window.
name: functions-of-groups
source:
  type: files
  path: in
  format: json
  schema: id INT, ts TIMESTAMP, url STRING, body STRING, line STRING, tags ARRAY<STRING>, attrs MAP<STRING,STRING>, items ARRAY<STRUCT<sku STRING, qty INT>>, amount DECIMAL(12,2), status STRING
  max_files_per_batch: 1
query: |
  SELECT window_time(window) AS t, * EXCEPT (window) FROM (SELECT window, approx_count_distinct(status) AS statuses, percentile_approx(amount, 0.5) AS median,
    count(*) FILTER (WHERE status = 'paid') AS paid, max_by(url, ts) AS last_url, avg(amount) AS mean, count_if(amount < 0) AS refunds,
    array_join(sort_array(collect_set(status)), '+') AS seen, length(listagg(status, ', ')) AS listed, bool_or(size(tags) > 2) AS tagged
  FROM source GROUP BY window(ts, '5 minutes'))
output_mode: complete
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
