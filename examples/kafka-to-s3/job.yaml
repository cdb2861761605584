# Always on: the last hour's revenue for each store, every five minutes, from Kafka into a Delta table on S3.
name: rolling-sales
source:
  type: kafka
  brokers: ${KAFKA_BROKERS}
  topics: [orders]
  report_offsets_to: rolling-sales
  format: json
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
watermark:
  column: ts
  delay: 5 minutes
  idle_timeout: 15 minutes
query: |
  SELECT window.end AS until, store, sum(amount) AS revenue, percentile_approx(amount, 0.5) AS median_order
  FROM source
  GROUP BY window(ts, '1 hour', '5 minutes'), store
sink:
  type: delta
  path: s3://lake/rolling-sales
  auto_vacuum: true
tests:
  - name: an order counts in twelve windows
    given:
      source: [{id: a, ts: "2025-01-01 10:02:00", store: oslo, amount: 5}]
    expect:
      output: [
        {until: "2025-01-01 10:05:00", revenue: 5}, {until: "2025-01-01 10:10:00", revenue: 5},
        {until: "2025-01-01 10:15:00", revenue: 5}, {until: "2025-01-01 10:20:00", revenue: 5},
        {until: "2025-01-01 10:25:00", revenue: 5}, {until: "2025-01-01 10:30:00", revenue: 5},
        {until: "2025-01-01 10:35:00", revenue: 5}, {until: "2025-01-01 10:40:00", revenue: 5},
        {until: "2025-01-01 10:45:00", revenue: 5}, {until: "2025-01-01 10:50:00", revenue: 5},
        {until: "2025-01-01 10:55:00", revenue: 5}, {until: "2025-01-01 11:00:00", revenue: 5}]
