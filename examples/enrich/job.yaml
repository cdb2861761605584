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
tests:
  - name: a repeat counts once, and midnight is Berlin's
    given:
      stores: [{store: oslo, region: north}]
      source:
        - {id: a, ts: "2025-01-01T22:50:00Z", store: oslo, amount: 5}
        - {id: a, ts: "2025-01-01T22:50:00Z", store: oslo, amount: 5}
        - {id: b, ts: "2025-01-01T23:10:00Z", store: paris, amount: 2}
    expect:
      output:
        - {day: 2025-01-01, region: north, revenue: 5}
        - {day: 2025-01-02, region: unknown, revenue: 2}
