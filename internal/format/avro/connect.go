package avro

import (
	"cmp"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/schema"
)

// newConnectReader writes records as Kafka Connect's JSON converter would have: each beside its schema,
// with its times as counts and its decimals as base64.
func newConnectReader(written *Schema) *Reader {
	r := resolver{plain: true, records: map[[2]*Schema]*reading{}}
	prefix := append(append([]byte(`{"schema":`), written.ConnectSchema()...), `,"payload":`...)
	return &Reader{
		name: cmp.Or(written.name, string(written.kind)),
		root: r.resolve(written, written, schema.Type{}), prefix: prefix,
	}
}

var connectTypes = map[kind]string{
	intKind: "int32", longKind: "int64", fixedKind: "bytes", enumKind: "string", recordKind: "struct",
}

// connectNames are for the schemas that have a logical type and no connect.name.
var connectNames = map[string]string{
	"decimal":                "org.apache.kafka.connect.data.Decimal",
	"date":                   "org.apache.kafka.connect.data.Date",
	"timestamp-millis":       "io.debezium.time.Timestamp",
	"timestamp-micros":       "io.debezium.time.MicroTimestamp",
	"timestamp-nanos":        "io.debezium.time.NanoTimestamp",
	"local-timestamp-millis": "io.debezium.time.Timestamp",
	"local-timestamp-micros": "io.debezium.time.MicroTimestamp",
	"local-timestamp-nanos":  "io.debezium.time.NanoTimestamp",
}

// ConnectSchema returns the schema in the JSON of Kafka Connect, which it was made from.
func (s *Schema) ConnectSchema() []byte { return s.appendConnect(nil, "", nil) }

// largestConnectSchema stops one that names its records over and over from growing without end.
const largestConnectSchema = 4 << 20

func (s *Schema) appendConnect(dst []byte, fieldName string, inside []*Schema) []byte {
	if members := s.members(); len(members) == 1 {
		s = members[0]
	}
	member := func(name, value string) {
		if value != "" {
			dst = append(jsonscan.AppendQuoted(jsonscan.AppendKey(dst, name), value), ',')
		}
	}
	dst = append(dst, '{')
	member("type", cmp.Or(connectTypes[s.kind], string(s.kind)))
	member("field", fieldName)
	member("name", cmp.Or(s.connectName, connectNames[s.logical], s.name))
	switch {
	case s.logical == "decimal":
		dst = append(dst, `"parameters":{`...)
		member("scale", strconv.Itoa(s.scale))
		member("connect.decimal.precision", strconv.Itoa(s.precision))
		dst = jsonscan.AppendCloser(dst, '}')
	case s.kind == arrayKind:
		dst = s.items.appendConnect(append(dst, `"items":`...), "", inside)
	case s.kind == mapKind:
		dst = s.items.appendConnect(append(dst, `"values":`...), "", inside)
	case s.kind == recordKind && !slices.Contains(inside, s) && len(dst) < largestConnectSchema:
		dst = append(dst, `"fields":[`...)
		for _, f := range s.fields {
			dst = append(f.schema.appendConnect(dst, f.name, append(inside, s)), ',')
		}
		dst = jsonscan.AppendCloser(dst, ']')
	}
	return jsonscan.AppendCloser(dst, '}')
}
