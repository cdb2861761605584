# Always on: one read of a topic keeps a raw table, a clean table and two tables of sums on S3, and today's
# totals in Postgres.
name: medallion
sources:
  messages:
    type: kafka
    brokers: ${KAFKA_BROKERS}
    topics: [orders]
    format: binary
views:
  # A message that is no order stays in the raw table only, and an order that was sent twice counts once.
  orders:
    query: |
      SELECT o.id, o.ts, lower(trim(o.store)) AS store, o.amount
      FROM (
        SELECT from_json(CAST(value AS STRING), 'id STRING, ts TIMESTAMP, store STRING, amount DECIMAL(12,2)') AS o
        FROM messages
      )
      WHERE o.id IS NOT NULL AND o.amount > 0
    watermark: {column: ts, delay: 5 minutes}
    dedupe: [id]
  minutes: |
    SELECT window, store, count(*) AS orders, sum(amount) AS revenue
    FROM orders
    GROUP BY window(ts, '1 minute'), store
outputs:
  raw:
    query: SELECT _partition AS kafka_partition, _offset AS kafka_offset, value FROM messages
    sink: {type: delta, path: s3://lake/orders/raw}
  clean:
    query: SELECT * FROM orders
    sink: {type: delta, path: s3://lake/orders/clean}
  by_minute:
    query: SELECT window.start AS minute, store, orders, revenue FROM minutes
    sink: {type: delta, path: s3://lake/orders/by-minute}
  by_hour:
    query: |
      SELECT window.start AS hour, store, sum(orders) AS orders, sum(revenue) AS revenue, max(revenue) AS best_minute
      FROM minutes
      GROUP BY window(window, '1 hour'), store
    sink: {type: delta, path: s3://lake/orders/by-hour}
  live:
    query: SELECT to_date(ts) AS day, store, count(*) AS orders, sum(amount) AS revenue FROM orders GROUP BY ALL
    output_mode: update
    sink: {type: postgres, url: "${DATABASE_URL}", table: daily_sales}
checkpoint: s3://lake/_checkpoints/medallion
trigger: 1 second
tests:
  - name: only sound orders are summed, each once
    given:
      messages:
        - {value: {id: a, ts: "2025-01-01 10:00:10", store: " Oslo", amount: 5}}
        - {value: {id: a, ts: "2025-01-01 10:00:10", store: " Oslo", amount: 5}}
        - {value: {id: b, ts: "2025-01-01 10:30:00", store: "oslo", amount: 2}}
        - {value: no order}
    expect:
      clean: [{id: a, store: oslo}, {id: b, store: oslo}]
      by_hour: [{hour: "2025-01-01 10:00:00", orders: 2, revenue: 7, best_minute: 5}]
      live: [{day: 2025-01-01, store: oslo, revenue: 7}]
