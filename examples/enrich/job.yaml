# Revenue by local day and region. Orders that were sent twice count once, and the region comes from a lookup.
name: sales-by-region
source:
  type: files
  path: ../orders/in
  format: json
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
timezone: Europe/Berlin
watermark:
  column: ts
  delay: 1 hour
dedupe: [id]
lookups:
  stores:
    type: files
    path: stores.csv
    schema: store STRING, region STRING
    refresh: 10 minutes
query: |
  SELECT to_date(ts) AS day, coalesce(region, 'unknown') AS region, count(*) AS orders, sum(amount) AS revenue
  FROM source LEFT JOIN stores USING (store)
  GROUP BY ALL
sink:
  type: delta
  path: out/regions
trigger: available_now
