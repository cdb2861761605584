package encode

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/schema"
)

// findMessage returns the file's top-level message of that name or, with no name, its first.
func findMessage(
	ctx context.Context, text string, references []reference, name string,
) (protoreflect.MessageDescriptor, error) {
	const root = "(registered).proto"
	texts := map[string]string{root: text}
	for _, used := range references {
		texts[used.name] = used.text
	}
	linkedIn := protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		file, err := protoregistry.GlobalFiles.FindFileByPath(path)
		return protocompile.SearchResult{Desc: file}, err
	})
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.CompositeResolver{
		&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(texts)}, linkedIn,
	})}
	files, err := compiler.Compile(ctx, root)
	if err != nil {
		return nil, err
	}
	messages := files[0].Messages()
	for i := range messages.Len() {
		message := messages.Get(i)
		if name == "" || name == string(message.Name()) || name == string(message.FullName()) {
			return message, nil
		}
	}
	return nil, fmt.Errorf("it has no top-level message %q", name)
}

const protobufHeader = `syntax = "proto3";
package ingest;
import "google/protobuf/timestamp.proto";
`

// deriveProtobuf numbers the fields in the columns' order. Each is optional, so that null differs from zero.
func deriveProtobuf(columns []schema.Field) (string, error) {
	message, err := declareMessage("Row", columns)
	return protobufHeader + message, err
}

func declareMessage(name string, fields []schema.Field) (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "message %s {\n", name)
	for i, field := range fields {
		declared, err := declareField(field, i+1)
		if err = cmp.Or(fit.CheckName(field.Name), err); err != nil {
			return "", fit.InColumn(field.Name, err)
		}
		text.WriteString(declared)
	}
	return text.String() + "}\n", nil
}

var protobufTypes = map[schema.Kind]string{
	schema.Boolean: "bool", schema.Byte: "int32", schema.Short: "int32", schema.Int: "int32", schema.Long: "int64",
	schema.Float: "float", schema.Double: "double", schema.String: "string", schema.Binary: "bytes",
	schema.Decimal: "string", schema.Date: "string", schema.TimestampNTZ: "string", schema.Time: "string",
	schema.Timestamp: ".google.protobuf.Timestamp",
}

// declareField puts before a field the message that it needs, if any.
func declareField(field schema.Field, number int) (text string, err error) {
	label, item := "optional %s", field.Type
	switch t := field.Type; {
	case t.Kind == schema.Array:
		label, item = "repeated %s", t.Element()
	case t.Kind == schema.Map && (t.Fields[0].Type.Kind.IsIntegral() || t.Fields[0].Type.Kind == schema.String):
		label, item = "map<"+protobufTypes[t.Fields[0].Type.Kind]+", %s>", t.Fields[1].Type
	}
	name := protobufTypes[item.Kind]
	if item.Kind == schema.Struct {
		name = field.Name + "_Row"
		text, err = declareMessage(name, item.Fields)
	}
	if name == "" {
		return "", fmt.Errorf("there is no %s in Protobuf; CAST it, or use to_json", field.Type)
	}
	return text + fmt.Sprintf(label+" %s = %d;\n", name, field.Name, number), err
}
