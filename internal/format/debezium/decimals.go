package debezium

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	noScale = math.MinInt
	// These bound the work that printing one decimal takes.
	mostDecimalBytes = 1024
	largestScale     = 2400
)

// decimalOfScale reads the decimals that a schema describes.
func (c *converter) decimalOfScale(scale int) conversion {
	return func(v *column.Vector, value []byte) error {
		switch {
		case value[0] == '{':
			return c.decimalWithScale(v, value)
		case value[0] != '"':
			return c.scanner.AppendValue(v, value)
		case scale == noScale:
			return errors.New("the record's schema gives the decimal no scale")
		case !c.decodeBase64(value):
			return notBase64(value)
		default:
			return c.appendUnscaled(v, scale)
		}
	}
}

// bareDecimal reads a decimal that no schema describes. Text is base64 or digits, whichever alone it can be.
func (c *converter) bareDecimal(v *column.Vector, value []byte) error {
	handling := c.table.decimalHandling
	if value[0] == '{' {
		return c.decimalWithScale(v, value)
	}
	if value[0] != '"' || handling == "string" {
		return c.scanner.AppendValue(v, value)
	}
	isBase64 := c.decodeBase64(value)
	switch {
	case !isBase64 && handling == "precise":
		return notBase64(value)
	case !isBase64:
		return c.scanner.AppendValue(v, value)
	case handling == "" && decimal.IsNumber(value[1:len(value)-1]):
		return fmt.Errorf("%s is ambiguous: it may be digits or base64; "+
			"set changes.decimal_handling to the connector's decimal.handling.mode, string or precise", value)
	case handling == "":
		c.table.OnAssumedScale()
	}
	if err := c.appendUnscaled(v, v.Type.Scale); err != nil {
		return fmt.Errorf("%w; without its schema, a decimal must be declared with the database's precision and scale",
			err)
	}
	return nil
}

// decimalWithScale reads the object that stands for a NUMERIC without bounds.
func (c *converter) decimalWithScale(v *column.Vector, object []byte) error {
	scale, hasValue := noScale, false
	for name, value := range jsonscan.Items(object) {
		if name == "value" {
			hasValue = value[0] == '"' && c.decodeBase64(value)
		} else if number, err := strconv.Atoi(string(value)); name == "scale" && err == nil {
			scale = number
		}
	}
	if scale == noScale || !hasValue {
		return cell.Mismatch(cell.Excerpt(object), v.Type)
	}
	return c.appendUnscaled(v, scale)
}

// decodeBase64 fills bytes from a JSON string.
func (c *converter) decodeBase64(value []byte) bool {
	text := value[1 : len(value)-1]
	if bytes.IndexByte(text, '\\') >= 0 {
		text = jsonscan.Unquote(value)
	}
	var err error
	c.bytes, err = base64.StdEncoding.AppendDecode(c.bytes[:0], text)
	return err == nil && len(c.bytes) > 0
}

func notBase64(value []byte) error {
	return fmt.Errorf("%s is not base64, which is how Debezium writes a precise decimal; "+
		"check changes.decimal_handling", cell.Excerpt(value))
}

// appendUnscaled adds the number whose digits are in bytes, as a big-endian two's complement.
func (c *converter) appendUnscaled(v *column.Vector, scale int) error {
	const widest = 16
	if v.Type.Kind == schema.Decimal && scale == v.Type.Scale && len(c.bytes) <= widest {
		if unscaled := decimal.FromBigEndian(c.bytes); decimal.Fits(unscaled, v.Type.Precision) {
			v.AppendDecimal(unscaled)
			return nil
		}
	}
	if len(c.bytes) > mostDecimalBytes || scale > largestScale || scale < -largestScale {
		return errors.New("the decimal has thousands of digits, which is past the limit")
	}
	c.text = cell.AppendUnscaled(c.text[:0], c.bytes, scale)
	return c.scanner.AppendValue(v, c.text)
}
