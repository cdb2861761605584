//go:build integration

package sinks

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// Each of these makes text of the bytes a, 0xff, b, and gives one row.
var routesOfBadText = map[string]string{
	"value":      "CAST(value AS STRING) FROM raw",
	"key":        "CAST(_key AS STRING) FROM raw",
	"header key": "_headers[0].key FROM raw",
	"header":     "CAST(_headers[0].value AS STRING) FROM raw",
	"string":     "string(value) FROM raw",
	"nested":     "CAST(array(named_struct('v', value)) AS ARRAY<STRUCT<v: STRING>>)[0].v FROM raw",
	"shown":      "substring(CAST(array(value) AS STRING), 2, 3) FROM raw",
	"literal":    "CAST(X'61FF62' AS STRING) FROM raw",
	"coerced":    "concat('', value) FROM raw",
	"joined":     "concat_ws('', value) FROM raw",
	"formatted":  "format_string('%s', CAST(value AS STRING)) FROM raw",
	"url":        "url_decode(concat('a%', hex(substring(value, 2, 1)), 'b')) FROM raw",
	"base64":     "CAST(unbase64(base64(value)) AS STRING) FROM raw",
	"lambda":     "transform(array(value), v -> CAST(v AS STRING))[0] FROM raw",
	"map key":    "map_keys(map(CAST(value AS STRING), 1))[0] FROM raw",
	"exploded":   "part FROM raw LATERAL VIEW explode(split(CAST(value AS STRING), ',')) AS part",
	"group":      "CAST(value AS STRING) FROM raw GROUP BY window(ts, '1 hour'), CAST(value AS STRING)",
	"aggregate":  "max(CAST(value AS STRING)) FROM raw GROUP BY window(ts, '1 hour')",
	"past state": "CAST(max(value) AS STRING) FROM raw GROUP BY window(ts, '1 hour')",
	"over":       "first(CAST(value AS STRING)) OVER (PARTITION BY _key ORDER BY ts) FROM raw",
	"surrogate":  `get_json_object(concat('{"k":"a\\ud80', _partition, 'b"}'), '$.k') FROM raw`,
	// These sources reject the bad record, and take one that has U+FFFD already.
	"json": "k FROM json",
	"csv":  "k FROM csv",
	"text": "k FROM text",
}

func TestTextThatIsNotUTF8ReachesNoSink(t *testing.T) {
	const bad, repaired = "a\xffb", "a\uFFFDb"
	node, dir := rig.SharedKafka(t), t.TempDir()
	raw := node.NewTopic(t, 1)
	json := node.NewTopic(t, 1)
	lines := node.NewTopic(t, 1)
	node.ProduceRecords(t, &kgo.Record{
		Topic: raw, Key: []byte(bad), Value: []byte(bad), Headers: []kgo.RecordHeader{{Key: bad, Value: []byte(bad)}},
	})
	node.Produce(t, json, 0, `{"k":"`+bad+`"}`, `{"k":"`+repaired+`"}`)
	node.Produce(t, lines, 0, bad, repaired)
	var branches, want []string
	for route, query := range routesOfBadText {
		branches = append(branches, fmt.Sprintf("SELECT '%s', %s", route, query))
		want = append(want, route+"|"+repaired)
	}
	slices.Sort(branches)
	first := rig.SharedPostgres(t).NewDatabase(t)
	second := rig.SharedMySQL(t).NewDatabase(t)
	topic := sinktest.NewTopic(t, node.Address)
	file := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(`name: text
sources:
  raw: {type: kafka, brokers: [%[1]s], topics: [%[2]s], format: binary,
    watermark: {column: ts, expression: _kafka_timestamp, delay: 1s}}
  json: {type: kafka, brokers: [%[1]s], topics: [%[3]s], format: json, schema: k STRING}
  csv: {type: kafka, brokers: [%[1]s], topics: [%[4]s], format: csv, schema: k STRING}
  text: {type: kafka, brokers: [%[1]s], topics: [%[4]s], format: text, schema: k STRING}
views:
  routes: %[5]q
outputs:
  postgres: {query: SELECT * FROM routes, sink: {type: postgres, url: %[6]q, table: result}}
  mysql: {query: SELECT * FROM routes, sink: {type: mysql, url: %[7]q, table: result}}
  console: {query: SELECT * FROM routes, sink: {type: console, limit: 100}}
  topic:
    query: SELECT route AS key, k FROM routes
    sink: {type: kafka, brokers: [%[1]s], topic: %[8]s, format: binary, message_value: [k]}
checkpoint: checkpoint
`, node.Address, raw, json, lines, "SELECT * FROM ("+strings.Join(branches, " UNION ALL ")+") AS t(route, k)",
		first.URL, second.URL, topic.Name))
	result := rig.Run(t, rig.Ingest(t, "run", file, "--available-now", "--finalize"))
	// The database sinks would mend such text themselves, and warn.
	if result.Exit != 0 || strings.Contains(result.Stderr, "U+FFFD") {
		t.Fatalf("exit %d:\n%s", result.Exit, result.Stderr)
	}

	slices.Sort(want)
	sinktest.WantLines(t, first.Lines(t, "SELECT route, k FROM result"), want...)
	sinktest.WantLines(t, second.Lines(t, "SELECT route, k FROM result"), want...)
	var messages []string
	for _, m := range topic.Messages() {
		messages = append(messages, fmt.Sprintf("%s|%s", m.Key, m.Value))
	}
	sinktest.WantLines(t, messages, want...)
	if !utf8.ValidString(result.Stdout) || strings.Count(result.Stdout, repaired) != len(want) {
		t.Errorf("the console shows:\n%s", result.Stdout)
	}
}
