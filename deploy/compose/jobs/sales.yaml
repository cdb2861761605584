# Each closed hour's revenue, into a Delta table.
name: sales
source:
  type: kafka
  brokers: ${KAFKA_BROKERS}
  topics: [orders]
  format: json
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
watermark:
  column: ts
  delay: 5 minutes
query: |
  SELECT window.start AS window_start, store, count(*) AS orders, sum(amount) AS revenue
  FROM source
  GROUP BY window(ts, '1 hour'), store
sink:
  type: delta
  path: s3://lake/sales
trigger: 5 seconds
