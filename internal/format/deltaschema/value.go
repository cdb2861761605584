package deltaschema

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

var escapedBytes = regexp.MustCompile(`^(?:\\u00[0-9A-Fa-f]{2})+$`)

// IsEscapedBytes reports whether a binary value is spelled as delta-rs does it, with six
// characters such as \u00FF for each byte. Spark writes the bytes themselves, as UTF-8.
func IsEscapedBytes(text string) bool { return escapedBytes.MatchString(text) }

// AppendValue adds to v the value of a partition or a bound, and reports
// whether text is one. A time without a zone is in UTC.
func AppendValue(v *column.Vector, text string) bool {
	var whole int64
	var ok bool
	switch t := v.Type; {
	case t.Kind == schema.Binary && IsEscapedBytes(text):
		// It is known to be hexadecimal.
		value, _ := hex.DecodeString(strings.ReplaceAll(text, `\u00`, ""))
		v.AppendBytes(value)
		return true
	case v.Layout == column.BytesLayout:
		v.AppendString(text)
		return true
	case t.Kind == schema.Decimal:
		value, ok := decimal.Parse([]byte(text), t.Precision, t.Scale)
		if ok {
			v.AppendDecimal(value)
		}
		return ok
	case t.Kind.IsFloating():
		value, err := strconv.ParseFloat(text, 32<<(t.Kind-schema.Float))
		if err == nil {
			v.AppendFloat(value)
		}
		return err == nil
	case t.Kind == schema.Boolean:
		ok = strings.EqualFold(text, "false")
		if strings.EqualFold(text, "true") {
			whole, ok = 1, true
		}
	case t.Kind.IsIntegral():
		value, err := strconv.ParseInt(text, 10, 8<<(t.Kind-schema.Byte))
		whole, ok = value, err == nil
	case t.Kind == schema.Date:
		whole, ok = datetime.ParseDate([]byte(text))
	case t.Kind == schema.Timestamp:
		whole, ok = datetime.ParseTimestamp([]byte(text), time.UTC)
	case t.Kind == schema.Time:
		whole, ok = datetime.ParseClock([]byte(text))
	case t.Kind == schema.TimestampNTZ:
		whole, ok = datetime.ParseTimestampNTZ([]byte(text))
	}
	if ok {
		v.AppendInt(whole)
	}
	return ok
}

// PartitionValue returns a row as the log holds it. Null is "".
func PartitionValue(v *column.Vector, row int) string {
	switch {
	case v.IsNull(row):
		return ""
	case v.Layout == column.BytesLayout:
		return string(v.BytesAt(row))
	case v.Type.Kind == schema.Timestamp:
		return timeText(v.Ints[row], "T15:04:05.000000Z")
	case v.Type.Kind == schema.TimestampNTZ:
		return timeText(v.Ints[row], " 15:04:05.000000")
	default:
		return string(render.AppendText(nil, v, row, time.UTC))
	}
}

func timeText(micros int64, clockLayout string) string {
	days, _ := datetime.Split(micros, time.UTC)
	return string(time.UnixMicro(micros).UTC().AppendFormat(datetime.AppendDate(nil, days), clockLayout))
}
