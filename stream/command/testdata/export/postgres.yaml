name: totals
source: {type: kafka, brokers: "${BROKERS}", topic_pattern: orders-.*, format: csv, schema: "id STRING, ts TIMESTAMP, v INT"}
watermark: {column: ts, delay: 90 seconds}
dedupe: [id]
query: SELECT _topic AS topic, sum(v) AS total FROM source GROUP BY _topic
output_mode: update
sink: {type: postgres, url: "postgres://ingest:${PASSWORD}@db/shop", table: report.totals}
checkpoint: checkpoint
