# Always on: each order with the payments of its first half hour on S3, and the orders that got none in Postgres.
name: payments
sources:
  orders:
    type: kafka
    brokers: ${KAFKA_BROKERS}
    topics: [orders]
    format: json
    schema: id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)
    watermark: {column: ts, delay: 5 minutes}
    dedupe: [id]
  payments:
    type: kafka
    brokers: ${KAFKA_BROKERS}
    topics: [card-payments]
    format: json
    schema: order_id STRING, ts TIMESTAMP, amount DECIMAL(12,2)
    watermark: {column: ts, delay: 10 minutes}
outputs:
  # A row is written as soon as both of its records have come.
  paid:
    query: |
      SELECT o.id, o.store, o.ts AS ordered_at, p.ts AS paid_at, p.amount
      FROM orders o JOIN payments p
      ON p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 30 MINUTES
    sink: {type: delta, path: s3://lake/paid-orders}
  # A row is written once the watermark shows that no payment can come in time.
  unpaid:
    query: |
      SELECT o.id, o.store, o.ts AS ordered_at, o.amount
      FROM orders o
      WHERE NOT EXISTS (
        SELECT 1 FROM payments p WHERE p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 30 MINUTES
      )
    sink: {type: postgres, url: "${DATABASE_URL}", table: unpaid_orders}
checkpoint: s3://lake/_checkpoints/payments
trigger: 1 second
tests:
  - name: a payment after half an hour is too late
    given:
      orders:
        - {id: a, ts: "2025-01-01 10:00:00", store: oslo, amount: 5}
        - {id: b, ts: "2025-01-01 10:00:00", store: oslo, amount: 2}
      payments:
        - {order_id: a, ts: "2025-01-01 10:30:00", amount: 5}
        - {order_id: b, ts: "2025-01-01 10:30:01", amount: 2}
    expect:
      paid: [{id: a, amount: 5}]
      unpaid: [{id: b}]
