package functions

import (
	"fmt"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/format/protovalue"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func messageFunctions() []*expr.Function {
	const descriptors = "message STRING, descriptors STRING|BINARY, options MAP<STRING,STRING>?)"
	return []*expr.Function{
		{
			Signature: "from_avro(data BINARY, schema STRING, options MAP<STRING,STRING>?)",
			Typing:    typeFromAvro,
			Prepare:   fromAvro,
			Summary: "One value of Avro, with no registry's frame, written in the schema. Options: mode (FAILFAST), " +
				"and avroSchema, a later schema to read it as.",
		},
		{
			Signature: "to_avro(value, schema STRING?) BINARY",
			Typing:    typeToAvro,
			Prepare:   toAvro,
			Summary: "The inverse. Fields go by name. Without a schema it takes the one that Spark derives, " +
				"or asks for one where that is in doubt.",
		},
		{
			Signature: "schema_of_avro(schema STRING, options MAP<STRING,STRING>?) STRING",
			Typing:    typeSchemaOfAvro,
			Summary:   "The type that from_avro gives.",
		},
		{
			Signature: "from_protobuf(data BINARY, " + descriptors,
			Typing:    typeFromProtobuf,
			Prepare:   fromProtobuf,
			Summary: "A message as a struct. The descriptors are a set from `protoc --include_imports`, or " +
				"its path from " +
				"the working folder. Options: mode (FAILFAST), and emit.default.values (false), without which a zero " +
				"that proto3 does not write is null.",
		},
		{
			Signature: "to_protobuf(value STRUCT, " + descriptors + " BINARY",
			Typing:    typeToProtobuf,
			Prepare:   toProtobuf,
			Summary:   "The inverse. Fields go by name, and must have the types that from_protobuf gives.",
		},
	}
}

// messageOptions are those of the functions over Avro and Protobuf.
type messageOptions struct {
	isPermissive, keepsZeros bool
	laterSchema              string
}

func readMessageOptions(n *expr.Node, arg int) (o messageOptions, err error) {
	err = readOptions(n, arg, func(name, value string) (err error) {
		switch key := strings.ToLower(name); {
		case key == "mode":
			var shared formatOptions
			err = shared.set(name, value, "")
			o.isPermissive = !shared.failFast
		case key == "avroschema" && strings.HasSuffix(n.Op, "avro"):
			o.laterSchema = value
		case key == "emit.default.values" && strings.HasSuffix(n.Op, "protobuf"):
			o.keepsZeros, err = parseSwitch(name, value)
		default:
			err = fmt.Errorf("the option %q is not supported in %s", name, n.Op)
		}
		return err
	})
	return o, err
}

// avroReading is how a call reads Avro.
type avroReading struct {
	messageOptions
	written, later *avro.Schema
	// fields are those of a record, or else one for the whole value.
	fields []schema.Field
	result schema.Type
}

// newAvroReading takes the place of the schema among the arguments.
func newAvroReading(n *expr.Node, arg int) (r avroReading, err error) {
	if r.messageOptions, err = readMessageOptions(n, arg+1); err != nil {
		return r, err
	}
	text, _ := n.Args[arg].Text()
	if r.written, err = avro.Parse(text); err != nil {
		return r, err
	}
	r.later = r.written
	if r.laterSchema != "" {
		if r.later, err = avro.Parse(r.laterSchema); err != nil {
			return r, err
		}
	}
	r.fields, r.result = r.later.Fields(), r.later.Type()
	return r, nil
}

func avroType(b *expr.Binding, n *expr.Node, arg int) schema.Type {
	b.ConstantText(n, arg, "the schema")
	r, err := newAvroReading(n, arg)
	if err != nil {
		b.Failf(n.Args[arg].Pos, "in %s: %v", n.Op, err)
	}
	return r.result
}

func typeFromAvro(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = avroType(b, n, 1)
	return n
}

func typeSchemaOfAvro(b *expr.Binding, n *expr.Node) *expr.Node {
	return expr.Text(avroType(b, n, 0).String(), n.Pos)
}

// fromAvro goes through JSON, as a source does.
func fromAvro(n *expr.Node) expr.RowFunc {
	r := must(newAvroReading(n, 1))
	target := avro.Target{Columns: r.fields}
	if r.later != r.written {
		target.Schema = r.later
	}
	reader := avro.NewReader(r.written, target)
	scanner := jsonscan.New(r.fields, r.fields, cell.Options{Zone: time.UTC})
	decoded := column.NewAll(r.fields)
	return func(s *expr.Step) (err error) {
		column.ResetAll(decoded)
		s.Scratch, err = reader.AppendJSON(s.Scratch[:0], s.Bytes(0))
		if err == nil {
			err = scanner.Append(decoded, 0, s.Scratch)
		}
		if err != nil && !r.isPermissive {
			return sparkError("MALFORMED_AVRO_MESSAGE", "%v; pass map('mode', 'PERMISSIVE') to get nulls instead", err)
		}
		for _, v := range decoded {
			if err != nil {
				v.Reset()
				v.AppendNull()
			}
		}
		if r.result.Kind != schema.Struct {
			return s.PutRow(decoded[0], 0)
		}
		for i, field := range s.Out.Children {
			field.AppendRow(decoded[i], 0)
		}
		s.Out.CloseStruct()
		return nil
	}
}

// findMessage also puts the descriptors themselves in the place of their path, so that they are read only once.
func findMessage(b *expr.Binding, n *expr.Node) protovalue.Message {
	name, descriptors := b.ConstantText(n, 1, "the message"), n.Args[2]
	if path, isPath := descriptors.Text(); isPath {
		set, err := protovalue.ReadSet(path)
		if err != nil {
			b.Failf(descriptors.Pos, "in %s: %v", n.Op, err)
		}
		descriptors = expr.Text(string(set), descriptors.Pos)
		descriptors.Type, descriptors.Value.Type = binaryType, binaryType
	}
	if descriptors.Value == nil {
		b.Failf(descriptors.Pos, "the descriptors of %s must be a constant", n.Op)
		return protovalue.Message{}
	}
	n.Args[2] = descriptors
	message, err := protovalue.Find(descriptors.Value.BytesAt(0), name)
	if err == nil {
		_, err = readMessageOptions(n, 3)
	}
	if err != nil {
		b.Failf(n.Args[1].Pos, "in %s: %v", n.Op, err)
	}
	return message
}

func foundMessage(n *expr.Node) protovalue.Message {
	name, _ := n.Args[1].Text()
	return must(protovalue.Find(n.Args[2].Value.BytesAt(0), name))
}

func typeFromProtobuf(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = findMessage(b, n).Type
	return n
}

func fromProtobuf(n *expr.Node) expr.RowFunc {
	options := must(readMessageOptions(n, 3))
	reader := protovalue.Reader{Message: foundMessage(n), KeepsZeros: options.keepsZeros}
	return func(s *expr.Step) error {
		if err := reader.Append(s.Out, s.Bytes(0)); err != nil && !options.isPermissive {
			return sparkError("MALFORMED_PROTOBUF_MESSAGE", "%v; pass map('mode', 'PERMISSIVE') to get null instead",
				err)
		}
		return nil
	}
}

func typeToProtobuf(b *expr.Binding, n *expr.Node) *expr.Node {
	if err := findMessage(b, n).CheckWritable(n.Args[0].Type); err != nil {
		return b.Failf(n.Args[0].Pos, "in to_protobuf: %v", err)
	}
	return n
}

func toProtobuf(n *expr.Node) expr.RowFunc {
	message := foundMessage(n)
	return func(s *expr.Step) error {
		encoded, err := message.Append(s.Out.Bytes, s.Args[0], s.At(0))
		if err != nil {
			return fmt.Errorf("in to_protobuf: %w", err)
		}
		return s.PutAppended(encoded)
	}
}
