# A row for each line of a nested basket, partitioned by day. The one broken record goes to out/rejects.
name: basket-lines
source:
  type: files
  path: in
  format: json
  schema: id STRING, millis BIGINT, lines ARRAY<STRUCT<sku STRING, quantity INT, price DECIMAL(10,2)>>
query: |
  SELECT id AS basket, to_date(timestamp_millis(millis)) AS day, line.sku, line.quantity * line.price AS amount, _rescued
  FROM source LATERAL VIEW explode(lines) AS line
sink:
  type: delta
  path: out/lines
  partition_by: [day]
rejects:
  path: out/rejects
trigger: available_now
tests:
  - name: each line of a basket is a row
    given:
      source:
        - {id: a, millis: 1735725600000, lines: [{sku: tea, quantity: 2, price: 1.25}, {sku: jam, quantity: 1, price: 4}]}
        - {id: empty, millis: 1735725600000, lines: []}
    expect:
      output:
        - {basket: a, day: 2025-01-01, sku: tea, amount: 2.50}
        - {basket: a, day: 2025-01-01, sku: jam, amount: 4}
