# main.go adds the processor "silence" to ingest:
#   go run ./examples/own-code run examples/own-code/sensors.yaml
# It reports each sensor that says nothing for ten minutes.
name: silent-sensors
source:
  type: files
  path: in
  format: json
  schema: sensor STRING, ts TIMESTAMP
  watermark: {column: ts, delay: 1 minute}
views:
  silences:
    query: SELECT sensor, ts FROM source
    process: {function: silence, key: [sensor]}
query: SELECT * FROM silences
sink:
  type: delta
  path: out/silences
trigger: available_now
tests:
  - name: a gap of over ten minutes is a silence, and so is the end
    given:
      - source: [{sensor: a, ts: "2025-01-01 10:00:00"}, {sensor: a, ts: "2025-01-01 10:09:00"}]
      - source: [{sensor: a, ts: "2025-01-01 10:30:00"}]
    expect:
      output:
        - {sensor: a, since: "2025-01-01 10:09:00", readings: 2}
        - {sensor: a, since: "2025-01-01 10:30:00", readings: 1}
