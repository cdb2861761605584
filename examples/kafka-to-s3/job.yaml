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
