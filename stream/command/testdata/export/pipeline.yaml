name: shop
checkpoint: checkpoint
functions:
  net: {params: "gross DECIMAL(12,2)", sql: "gross / rate()"}
  rate: {sql: "1.19"}
sources:
  orders:
    type: kafka
    brokers: ${BROKERS}
    topics: [orders]
    format: json
    schema: id BIGINT, ts TIMESTAMP, amount DECIMAL(12,2)
    watermark: {column: ts, delay: 1 minute}
  payments:
    type: files
    path: payments
    format: avro
    schema: id BIGINT, ts TIMESTAMP
    watermark: {column: ts, delay: 1 minute}
  stock:
    type: files
    path: stock
    format: json
    schema: item INT, units INT, version BIGINT, gone BOOLEAN
    changes: {key: [item], sequence_by: version, delete_when: gone}
views:
  paid: SELECT o.* FROM large o JOIN payments p ON p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 1 HOUR
  large: SELECT id, ts, net(amount) AS amount FROM orders WHERE amount > 10
outputs:
  paid:
    query: SELECT * FROM paid
    sink: {type: delta, path: out/paid}
  in_stock:
    query: SELECT item AS id, units FROM stock WHERE units > 0
    output_mode: update
    sink: {type: postgres, url: "postgres://shop:${PASSWORD}@db/shop", table: stock}
  totals:
    query: SELECT window.start, sum(amount) AS total FROM large GROUP BY window(ts, '1 hour')
    sink: {type: mysql, url: "mysql://shop:${PASSWORD}@db/shop", table: totals}
