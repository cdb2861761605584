package expr

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
)

// At returns the place of the current row in an argument.
func (s *Step) At(arg int) int { return s.Row & s.masks[arg] }

// IsNull reports whether an argument is null in the current row.
func (s *Step) IsNull(arg int) bool { return s.Args[arg].IsNull(s.At(arg)) }

// Long reads an argument that is held as an integer.
func (s *Step) Long(arg int) int64 { return s.Args[arg].Ints[s.At(arg)] }

// Int is Long as an int.
func (s *Step) Int(arg int) int { return int(s.Long(arg)) }

// Float reads a FLOAT or DOUBLE argument.
func (s *Step) Float(arg int) float64 { return s.Args[arg].Floats[s.At(arg)] }

// Bytes reads a STRING or BINARY argument.
func (s *Step) Bytes(arg int) []byte { return s.Args[arg].BytesAt(s.At(arg)) }

// Span returns the rows of an argument's children that hold its array or map.
func (s *Step) Span(arg int) (int, int) { return s.Args[arg].Span(s.At(arg)) }

// Decimal reads a DECIMAL argument.
func (s *Step) Decimal(arg int) (value decimal128.Num, scale int) {
	return s.Args[arg].Decimals[s.At(arg)], s.Args[arg].Type.Scale
}

// Show prints an argument for a message.
func (s *Step) Show(arg int) string { return ShowValue(s.Args[arg], s.At(arg)) }

// ShowCall prints the step's operation on the current row's values.
func (s *Step) ShowCall() string {
	return string(appendOperation(nil, s.Node.Op, len(s.Args), func(dst []byte, i int) []byte {
		return append(dst, s.Show(i)...)
	}))
}

// Zone returns the job's time zone.
func (s *Step) Zone() *time.Location { return s.Node.Zone }

// PutLong adds the current row's result. Like the others of its kind, it returns nil, for a RowFunc to end with.
func (s *Step) PutLong(value int64) error {
	s.Out.AppendInt(value)
	return nil
}

// PutInt is PutLong for an int.
func (s *Step) PutInt(value int) error { return s.PutLong(int64(value)) }

// PutBool adds a BOOLEAN result.
func (s *Step) PutBool(value bool) error { return s.PutLong(bit(value)) }

// PutFloat adds a FLOAT or DOUBLE result.
func (s *Step) PutFloat(value float64) error {
	s.Out.AppendFloat(value)
	return nil
}

// PutDecimal adds a DECIMAL result.
func (s *Step) PutDecimal(value decimal128.Num) error {
	s.Out.AppendDecimal(value)
	return nil
}

// PutBytes adds a STRING or BINARY result, after whatever the row has appended to s.Out.Bytes.
func (s *Step) PutBytes(value []byte) error { return s.PutAppended(append(s.Out.Bytes, value...)) }

// PutString is PutBytes for a string.
func (s *Step) PutString(value string) error { return s.PutAppended(append(s.Out.Bytes, value...)) }

// PutAppended takes s.Out.Bytes with the row's text appended to it.
func (s *Step) PutAppended(extended []byte) error {
	s.Out.Bytes = extended
	s.Out.CloseBytes()
	return nil
}

// PutRow adds a copy of a value as the result.
func (s *Step) PutRow(from *column.Vector, row int) error {
	s.Out.AppendRow(from, row)
	return nil
}

// PutList ends an array or map of what was added to the result's children.
func (s *Step) PutList() error {
	s.Out.CloseList()
	return nil
}

func bit(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

// Now returns the batch's current_timestamp. A result that needed it is not taken for a constant.
func (s *Step) Now() int64 {
	s.frame.program.usedNow = true
	return s.frame.program.input.Now
}
