package functions

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// typeToAvro gives a call without a schema the one that Spark would derive.
func typeToAvro(b *expr.Binding, n *expr.Node) *expr.Node {
	value := n.Args[0]
	if value.Type.Kind == schema.Null {
		return expr.NullOf(binaryType, n.Pos)
	}
	if len(n.Args) == 1 || n.Args[1].IsNull() {
		declared, isSure := declaration(value)
		derived, err := avro.DeriveAsSpark(declared)
		switch {
		case err != nil:
			return b.Failf(value.Pos, "in to_avro: %v", err)
		case !isSure:
			return b.Failf(n.Pos, "to_avro of this without a schema is not supported, since its bytes depend on which "+
				"values Spark takes for nullable; pass one, such as '%s'", derived)
		}
		n.Args = []*expr.Node{value, expr.Text(derived, n.Pos)}
	}
	b.ConstantText(n, 1, "the schema")
	if _, err := avroAppender(n); err != nil {
		return b.Failf(n.Args[1].Pos, "in to_avro: %v", err)
	}
	return n
}

// declaration returns n's type, with NotNull wherever Spark has it.
func declaration(n *expr.Node) (declared schema.Field, isSure bool) {
	if value, isConstant := n.Constant(); isConstant {
		return declarationOfValues(value), true
	}
	if n.Op != "named_struct" {
		return schema.Field{Type: n.Type}, n.IsNullable() && (!n.Type.Kind.IsNested() || isFromColumn(n))
	}
	fields, isSure := slices.Clone(n.Type.Fields), true
	for i, field := range fields {
		part, isPartSure := declaration(n.Args[2*i+1])
		fields[i] = schema.Field{Name: field.Name, Type: part.Type, NotNull: part.NotNull}
		isSure = isSure && isPartSure
	}
	return schema.Field{Type: schema.StructOf(fields...), NotNull: true}, isSure
}

func isFromColumn(n *expr.Node) bool {
	if _, isField := n.FieldName(); isField {
		return isFromColumn(n.Args[0])
	}
	_, isColumn := n.ColumnID()
	return isColumn
}

func declarationOfValues(v *column.Vector) schema.Field {
	declared := schema.Field{Type: v.Type, NotNull: true}
	for row := range v.Len {
		declared.NotNull = declared.NotNull && !v.IsNull(row)
	}
	declared.Type.Fields = slices.Clone(v.Type.Fields)
	for i, field := range v.Type.Fields {
		declared.Type.Fields[i] = declarationOfValues(v.Children[i])
		declared.Type.Fields[i].Name = field.Name
	}
	return declared
}

func avroAppender(n *expr.Node) (avro.Appender, error) {
	text, _ := n.Args[1].Text()
	target, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	return avro.Encoding{RoundsTimes: true}.Appender(target, n.Args[0].Type)
}

func toAvro(n *expr.Node) expr.RowFunc {
	appendValue := must(avroAppender(n))
	return func(s *expr.Step) error {
		encoded, err := appendValue(s.Out.Bytes, s.Args[0], s.At(0))
		if err != nil {
			return fmt.Errorf("in to_avro: %w", err)
		}
		return s.PutAppended(encoded)
	}
}
