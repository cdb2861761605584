package spark

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/protobuf"
)

// asJSON has Spark write a decoded message as our decoders do, so that its fields are found by name.
const asJSON = `{"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", ` +
	`"timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}`

// addMessageText gives Kafka's records the column of their text, which for Avro and Protobuf is JSON.
func (r *reading) addMessageText(ctx context.Context) {
	switch {
	case r.Format == decode.Avro && r.SchemaRegistry != nil:
		setting := func(key string) code { return cmp.Or(r.setting("schema_registry."+key), `""`) }
		password := setting("password")
		if r.SchemaRegistry.Password != "" {
			password = r.secret(r.section+".schema_registry.password", r.SchemaRegistry.Password)
		}
		url := r.secret(r.section+".schema_registry.url", r.SchemaRegistry.URL)
		r.add("message = registered_avro%s",
			enclosed("(", []code{url, setting("username"), password, r.setting("topics")}, ")", 1))
	case r.Format == decode.Avro:
		r.add(`message = from_avro("value", read_text(local_file(%s)))`, r.setting("schema_file"))
	case r.Format == decode.Protobuf:
		r.addProtobuf(ctx)
	case r.SchemaRegistry != nil:
		const unframed = "if(substring(value, 1, 1) = X'00', substring(value, 6), value)"
		r.add("rows = rows.withColumn(%s, F.expr(%s))", literal(text), literal("string("+unframed+")"))
		return
	default:
		r.add(`rows = rows.withColumn(%s, F.col("value").cast("string"))`, literal(text))
		return
	}
	if r.Format == decode.Avro {
		r.connectors["avro"] = true
	}
	r.note("A message that cannot be decoded stops the job.")
	r.add("as_json = F.to_json(message, %s)", asJSON)
	r.add("rows = rows.withColumn(%s, as_json)", literal(text))
	r.Format = decode.JSON
}

// addProtobuf copies the compiled schema into the program.
func (r *reading) addProtobuf(ctx context.Context) {
	file, err := protobuf.Load(ctx, r.SchemaFile)
	var message protobuf.Message
	if err == nil {
		message, err = file.Named(r.Message)
	}
	if err != nil {
		r.refuse(r.section+".schema_file", "%v", err)
		return
	}
	r.note("The program holds a copy of schema_file. Export it again when that changes.")
	var lines []code
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(message.DescriptorSet())), 100) {
		lines = append(lines, literal(string(line)))
	}
	r.add("descriptors = base64.b64decode(\n        %s\n    )", join(lines, "\n        "))
	r.add(`options = {"emit.default.values": "true"}`)
	r.add(`message = from_protobuf("value", %s, options=options, binaryDescriptorSet=descriptors)`,
		literal(message.Name()))
}
