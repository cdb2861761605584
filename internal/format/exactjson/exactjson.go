// Package exactjson reads back what render.AppendJSON wrote, also after a
// database has reordered its members and respelled its numbers.
package exactjson

import (
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// Append adds the value of a JSON text to v. A struct's missing fields are null. After an error, v is of no use.
func Append(v *column.Vector, text string) error {
	if !gjson.Valid(text) {
		return errors.New("it is not JSON")
	}
	return appendValue(v, gjson.Parse(text))
}

func appendValue(v *column.Vector, value gjson.Result) error {
	switch kind := v.Type.Kind; {
	case value.Type == gjson.Null:
		v.AppendNull()
		return nil
	case kind == schema.Variant:
		return variant.AppendJSON(v, []byte(value.Raw))
	case kind == schema.Struct && value.IsObject():
		return appendStruct(v, value)
	case kind == schema.Array && value.IsArray(), kind == schema.Map && value.IsObject():
		return appendEntries(v, value)
	case kind.IsNested() || value.Type == gjson.JSON:
		return mismatch(value.Raw, v)
	case value.Type == gjson.String:
		return AppendBare(v, value.Str)
	default:
		return AppendBare(v, value.Raw)
	}
}

func appendStruct(v *column.Vector, object gjson.Result) error {
	members := object.Map()
	for i, field := range v.Type.Fields {
		member, found := members[field.Name]
		for name := range members {
			if !found && strings.EqualFold(name, field.Name) {
				member = members[name]
			}
		}
		if err := appendValue(v.Children[i], member); err != nil {
			return err
		}
	}
	v.CloseStruct()
	return nil
}

func appendEntries(v *column.Vector, entries gjson.Result) error {
	for key, value := range entries.ForEach {
		if v.Type.Kind == schema.Map {
			if err := AppendBare(v.Children[0], key.Str); err != nil {
				return err
			}
		}
		if err := appendValue(v.Children[len(v.Children)-1], value); err != nil {
			return err
		}
	}
	v.CloseList()
	return nil
}

// AppendBare adds a value that is spelled as in JSON, but without the quotes of a string.
func AppendBare(v *column.Vector, text string) error {
	switch kind := v.Type.Kind; {
	case kind == schema.Variant:
		return variant.AppendJSON(v, []byte(text))
	case kind.IsNested():
		return Append(v, text)
	case kind.IsNumeric():
		return cell.AppendLiteral(v, []byte(text))
	case kind == schema.String:
		v.AppendString(text)
	case kind == schema.Binary:
		value, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return mismatch(text, v)
		}
		v.AppendBytes(value)
	default:
		value, ok := parseWhole(v.Type, text)
		if !ok {
			return mismatch(text, v)
		}
		v.AppendInt(value)
	}
	return nil
}

// parseWhole reads the types other than numbers that a vector holds as integers.
func parseWhole(t schema.Type, text string) (value int64, ok bool) {
	switch t.Kind {
	case schema.Boolean:
		if text == "true" {
			return 1, true
		}
		return 0, text == "false"
	case schema.Date:
		return datetime.ParseDate([]byte(text))
	case schema.Timestamp:
		return datetime.ParseTimestamp([]byte(text), time.UTC)
	case schema.TimestampNTZ:
		return datetime.ParseTimestampNTZ([]byte(text))
	case schema.Time:
		return datetime.ParseClock([]byte(text))
	case schema.DayTimeInterval, schema.YearMonthInterval:
		return sql.ParseIntervalValue(text, t)
	default:
		return 0, false
	}
}

func mismatch(text string, v *column.Vector) error {
	return cell.Mismatch(cell.Quote([]byte(text)), v.Type)
}
