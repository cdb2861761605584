# The functions with which jobs take events apart.
name: functions-of-events
source:
  type: files
  path: in
  format: json
  schema: id INT, ts TIMESTAMP, url STRING, body STRING, line STRING, tags ARRAY<STRING>, attrs MAP<STRING,STRING>, items ARRAY<STRUCT<sku STRING, qty INT>>, amount DECIMAL(12,2), status STRING
  max_files_per_batch: 1
query: |
  SELECT id, parse_url(url, 'HOST') AS host, parse_url(url, 'QUERY', 'sku') AS sku, url_encode(url) AS encoded,
    base64(status) AS b64, string(unbase64(base64(line))) AS back, xxhash64(id, status, tags) AS h64, sha2(status, 256) AS sha,
    element_at(attrs, 'k') AS k, try_element_at(tags, -1) AS last_tag, if(size(tags) > 0, element_at(tags, 1), 'none') AS first_tag,
    from_json(body, schema_of_json('{"user":{"id":1,"name":"x"},"price":1.0}')).user.name AS name, get_json_object(body, '$.tags[1]') AS tag,
    from_csv(line, 'n INT, city STRING, price DECIMAL(6,2)').city AS city, to_json(struct(id, ts, amount, attrs)) AS json,
    to_json(array_sort(items, (a, b) -> b.qty - a.qty)) AS by_qty, aggregate(items, 0, (n, item) -> n + item.qty) AS units,
    decode(status, 'paid', 1, 'void', -1, 0) AS sign, regexp_extract(url, '^(\\w+)://', 1) AS scheme, format_number(amount, 1) AS shown,
    timestampdiff(SECOND, TIMESTAMP '2024-03-10 10:00:00', ts) AS age, date_format(from_utc_timestamp(ts, 'America/Los_Angeles'), 'HH:mm') AS clock
  FROM source
output_mode: append
sink:
  type: delta
  path: out/table
checkpoint: out/checkpoint
trigger: available_now
