name: sales-per-store
source:
  type: kafka
  brokers: ["${BROKERS}", "spare:9092"]
  topics: [orders]
  schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
  tls: {ca_file: ca.pem}
  sasl: {mechanism: scram-sha-512, username: sales, password: "${PASSWORD}"}
watermark:
  column: ts
  delay: ${DELAY:-5m}
  emit_after: 2025-03-01T10:00:00Z
query: |
  SELECT window.end AS window_end, store, count(*) AS orders, sum(amount) AS revenue
  FROM source
  GROUP BY window(ts, '1 hour', '30 minutes'), store
sink:
  type: delta
  path: s3://lake/sales
  partition_by: [store]
s3: {region: eu-west-1, kms_key_id: alias/lake}
