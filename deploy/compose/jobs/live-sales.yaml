# The running hour's revenue too, kept up to date in Postgres.
name: live-sales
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
output_mode: update
sink:
  type: postgres
  url: ${DATABASE_URL}
  table: sales
checkpoint: s3://lake/checkpoints/live-sales
trigger: 5 seconds
