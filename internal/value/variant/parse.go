package variant

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// AppendJSON adds one JSON value to a vector of variants, as Spark's parse_json reads it. A number is an integer
// if 64 bits hold it, else a decimal if it has no exponent and at most 38 digits, and else a double.
func AppendJSON(v *column.Vector, json []byte) error {
	if err := checkSyntax(json); err != nil {
		return err
	}
	b := builders.Get().(*Builder)
	defer builders.Put(b)
	b.json(gjson.Parse(text(json)))
	if err := b.Put(v); err != nil {
		cause := strings.TrimPrefix(err.Error(), "variant builder: ")
		return fmt.Errorf("a VARIANT cannot hold it (%s)", cause)
	}
	return nil
}

func checkSyntax(json []byte) error {
	switch {
	case !utf8.Valid(json):
		return errors.New("it is not UTF-8")
	case len(json) > deepest && depthOf(json) > deepest:
		return fmt.Errorf("it is nested over %d deep", deepest)
	case !gjson.ValidBytes(json):
		return errors.New("it is not JSON")
	}
	return nil
}

// depthOf comes before any parser that recurses.
func depthOf(json []byte) (most int) {
	if bytes.Count(json, []byte("["))+bytes.Count(json, []byte("{")) <= deepest {
		return 0
	}
	depth, isQuoted := 0, false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			isQuoted = !isQuoted
		case c == '\\':
			i++
		case isQuoted:
		case c == '[' || c == '{':
			depth++
			most = max(most, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return most
}

func (b *Builder) json(value gjson.Result) {
	switch {
	case value.Type == gjson.String:
		b.String(value.Str)
	case value.Type == gjson.Number:
		b.number(value)
	case value.IsBool():
		b.Bool(value.Type == gjson.True)
	case value.IsObject():
		b.BeginObject()
		for name, member := range value.ForEach {
			b.Field(name.Str)
			b.json(member)
		}
		b.EndObject()
	case value.IsArray():
		b.BeginArray()
		for _, element := range value.ForEach {
			b.json(element)
		}
		b.EndArray()
	default:
		b.Null()
	}
}

func (b *Builder) number(value gjson.Result) {
	if strings.ContainsAny(value.Raw, "eE") {
		b.Double(value.Num)
		return
	}
	_, fraction, hasFraction := strings.Cut(value.Raw, ".")
	if !hasFraction {
		if n, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			b.Long(n)
			return
		}
	}
	if scale := len(fraction); scale <= schema.MaxPrecision {
		if unscaled, ok := decimal.Parse([]byte(value.Raw), schema.MaxPrecision, scale); ok {
			b.Decimal(unscaled, scale)
			return
		}
	}
	b.Double(value.Num)
}
