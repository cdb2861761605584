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
tests:
  - name: an order is counted in its hour
    given:
      source:
        - {id: a, ts: "2025-01-01 10:05:00", store: oslo, amount: 5}
        - {id: b, ts: "2025-01-01 10:59:59", store: oslo, amount: 2.50}
        - {id: c, ts: "2025-01-01 11:00:00", store: oslo, amount: 1}
    expect:
      output:
        - {window_start: "2025-01-01 10:00:00", orders: 2, revenue: 7.50}
        - {window_start: "2025-01-01 11:00:00", orders: 1, revenue: 1}
