name: lines
source: {type: kafka, brokers: "${BROKERS}", topics: [log], format: text, start: latest}
sink: {type: mysql, url: "mysql://ingest:written-in-the-file@db/shop", table: lines}
checkpoint: checkpoint
trigger: 0s
