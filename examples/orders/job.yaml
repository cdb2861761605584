# Hourly revenue for each store, from a folder of JSON orders into a local Delta table.
name: sales-per-store
source:
  type: files
  path: in
  format: json
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
watermark:
  column: ts
  delay: 5 minutes
query: |
  SELECT window.start AS window_start, window.end AS window_end, store,
         count(*) AS orders, sum(amount) AS revenue
  FROM source
  GROUP BY window(ts, '1 hour'), store
sink:
  type: delta
  path: out/sales
trigger: available_now
