package functions

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// formatOptions are the settings that the JSON and CSV functions share. Nil patterns are the defaults.
type formatOptions struct {
	zone                 *time.Location
	timestamp, ntz, date *datetime.Pattern
	failFast             bool
	// corruptName is the field of a struct that gets the text of a record that does not fit.
	corruptName string
	// trimsCorrupt drops a last line break from that text.
	trimsCorrupt bool
}

func defaultOptions(n *expr.Node) formatOptions {
	return formatOptions{zone: n.Zone, corruptName: "_corrupt_record"}
}

// readOptions gives set each entry of the map at the given place, if there is one.
func readOptions(n *expr.Node, arg int, set func(name, value string) error) error {
	if arg == len(n.Args) {
		return nil
	}
	options := n.Args[arg].Value
	if options == nil {
		return fmt.Errorf("the options of %s must be a constant map(…)", n.Op)
	}
	for i := range options.Children[0].Len {
		err := set(string(options.Children[0].BytesAt(i)), string(options.Children[1].BytesAt(i)))
		if err != nil {
			return err
		}
	}
	return nil
}

// set takes one option. others names those that the caller has dealt with.
func (o *formatOptions) set(name, value, others string) (err error) {
	switch strings.ToLower(name) {
	case "timezone":
		o.zone, err = datetime.LoadZone(value)
	case "timestampformat":
		o.timestamp, err = datetime.CompilePattern(value)
	case "timestampntzformat":
		o.ntz, err = datetime.CompilePattern(value)
	case "dateformat":
		o.date, err = datetime.CompilePattern(value)
	case "columnnameofcorruptrecord":
		o.corruptName = value
	case "mode":
		o.failFast = strings.EqualFold(value, "FAILFAST")
		if !o.failFast && !strings.EqualFold(value, "PERMISSIVE") {
			err = fmt.Errorf("the mode is PERMISSIVE or FAILFAST, not %q", value)
		}
	default:
		err = fmt.Errorf("the option %q is not supported: there are %s, mode, columnNameOfCorruptRecord, "+
			"timestampFormat, timestampNTZFormat, dateFormat and timeZone", name, others)
	}
	return err
}

// corruptField returns the place in t of the field for records that do not fit, or -1.
func (o *formatOptions) corruptField(t schema.Type) int {
	return slices.IndexFunc(t.Fields, func(f schema.Field) bool {
		return t.Kind == schema.Struct && f.Name == o.corruptName
	})
}

// typeRecord gives from_json or from_csv its result.
func (o *formatOptions) typeRecord(b *expr.Binding, n *expr.Node, t schema.Type) *expr.Node {
	at := o.corruptField(t)
	if at >= 0 && t.Fields[at].Type.Kind != schema.String {
		return b.Failf(n.Args[1].Pos, "%s holds the text of records that do not fit, so it must be a STRING",
			o.corruptName)
	}
	n.Type = nullable(t)
	return n
}

// recordReader adds a row to v whatever the text is, and reports whether it fitted.
type recordReader func(v *column.Vector, text []byte) bool

// readRecords evaluates from_json or from_csv.
func (o *formatOptions) readRecords(
	t schema.Type, format string, readerFor func(schema.Type) recordReader,
) expr.RowFunc {
	read := readerFor(t)
	at := o.corruptField(t)
	if at >= 0 {
		others := schema.StructOf(slices.Delete(slices.Clone(t.Fields), at, at+1)...)
		read = o.keepingCorrupt(readerFor(others), column.New(others), at)
	}
	return func(s *expr.Step) error {
		if !read(s.Out, s.Bytes(0)) && o.failFast {
			return sparkError("MALFORMED_RECORD_IN_PARSING", "%s is not %s of the type %s", s.Show(0), format, t)
		}
		return nil
	}
}

// keepingCorrupt reads a record's other fields into others, and then adds them around the field at the given place.
func (o *formatOptions) keepingCorrupt(read recordReader, others *column.Vector, at int) recordReader {
	return func(v *column.Vector, text []byte) bool {
		others.Reset()
		fits := read(others, text)
		if others.IsNull(0) {
			v.AppendNull()
			return fits
		}
		for i, field := range others.Children {
			v.Children[i+int(bit(i >= at))].AppendRow(field, 0)
		}
		if fits || len(text) == 0 {
			v.Children[at].AppendNull()
		} else {
			if o.trimsCorrupt {
				text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
			}
			v.Children[at].AppendBytes(text)
		}
		v.CloseStruct()
		return fits
	}
}
