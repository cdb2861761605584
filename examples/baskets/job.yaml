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
