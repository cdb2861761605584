# Always on: today's revenue for each store, kept up to date in Postgres for a dashboard.
name: live-sales
source:
  type: kafka
  brokers: ${KAFKA_BROKERS}
  topics: [orders]
  format: json
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
watermark:
  column: ts
  delay: 1 hour
query: SELECT to_date(ts) AS day, store, count(*) AS orders, sum(amount) AS revenue FROM source GROUP BY ALL
output_mode: update
sink:
  type: postgres
  url: ${DATABASE_URL}
  table: live_sales
checkpoint: out/checkpoint
trigger: 1 second
tests:
  - name: a later order updates its day's row
    given:
      - source: [{id: a, ts: "2025-01-01 10:00:00", store: oslo, amount: 5}]
      - source: [{id: b, ts: "2025-01-01 11:00:00", store: oslo, amount: 2}]
    expect:
      output: [{day: 2025-01-01, store: oslo, orders: 2, revenue: 7}]
