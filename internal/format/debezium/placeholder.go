package debezium

import (
	"bytes"
	"crypto/md5" //nolint:gosec // Debezium derives a UUID with it.
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

const usualPlaceholder = "__debezium_unavailable_value"

var errUnavailableKey = errors.New("the database did not send the key, which is large and unchanged; " +
	"set the table's REPLICA IDENTITY to FULL")

// placeholder is what Debezium sends for a large value that an update of Postgres left unchanged.
type placeholder struct {
	bytes []byte
	// spellings are all that it may be in a column of text or bytes, whatever the database's type.
	spellings         [][]byte
	shortest, longest int
}

// newPlaceholder takes the connector's setting.
func newPlaceholder(setting string) placeholder {
	p := placeholder{bytes: []byte(setting)}
	if digits, isHex := strings.CutPrefix(setting, "hex:"); isHex {
		if decoded, err := hex.DecodeString(digits); err == nil && len(decoded) > 0 {
			p.bytes = decoded
		}
	}
	var numbers []string
	for _, b := range p.bytes {
		numbers = append(numbers, strconv.Itoa(int(int8(b))))
	}
	spellings := []string{"[" + strings.Join(numbers, ",") + "]"}
	for _, text := range []string{
		string(p.bytes), base64.StdEncoding.EncodeToString(p.bytes), hex.EncodeToString(p.bytes), p.uuid(),
	} {
		quoted := string(jsonscan.AppendQuoted(nil, text))
		spellings = append(spellings, text, asVariant(quoted), "["+quoted+"]", "{"+quoted+":"+quoted+"}")
	}
	for _, text := range slices.Clone(spellings) {
		if strings.ContainsAny(text[:1], "[{") {
			spellings = append(spellings, asVariant(text))
		}
	}
	p.shortest = len(p.bytes)
	for _, text := range spellings {
		p.spellings = append(p.spellings, []byte(text))
		p.shortest, p.longest = min(p.shortest, len(text)), max(p.longest, len(text))
	}
	return p
}

// asVariant returns JSON as a VARIANT holds it, and any other text as it is.
func asVariant(json string) string {
	v := column.New(schema.Of(schema.Variant))
	if variant.AppendJSON(v, []byte(json)) != nil {
		return json
	}
	return string(v.BytesAt(0))
}

// uuid is Java's UUID.nameUUIDFromBytes, which stands in an array of UUIDs.
func (p placeholder) uuid() string {
	id := uuid.UUID(md5.Sum(p.bytes)) //nolint:gosec // As above.
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return id.String()
}

// isAt reports whether a row of v is the placeholder.
func (p *placeholder) isAt(v *column.Vector, row int) bool {
	switch v.Layout {
	case column.BytesLayout:
		value := v.BytesAt(row)
		return p.shortest <= len(value) && len(value) <= p.longest &&
			slices.ContainsFunc(p.spellings, func(spelling []byte) bool { return bytes.Equal(spelling, value) })
	case column.ListLayout:
		start, end := v.Span(row)
		return end-start == 1 && p.isAt(v.Children[0], start) ||
			end-start == len(p.bytes) && p.isSpelledFrom(v.Children[0], start)
	default:
		return false
	}
}

// isSpelledFrom reports whether the numbers from start on are the placeholder's bytes.
func (p *placeholder) isSpelledFrom(numbers *column.Vector, start int) bool {
	for i, b := range p.bytes {
		isInt := numbers.Layout == column.IntLayout && numbers.Ints[start+i] == int64(int8(b))
		isFloat := numbers.Layout == column.FloatLayout && numbers.Floats[start+i] == float64(int8(b))
		if !isInt && !isFloat {
			return false
		}
	}
	return true
}

// clearPlaceholders makes a null of each in the row being added, and notes its column.
func (r *Reader) clearPlaceholders() error {
	m := &r.metadata
	for i, v := range r.data {
		if !r.table.placeholder.isAt(v, r.rows) {
			continue
		}
		if slices.Contains(r.keyAt, i) {
			m.pending = m.pending[:0]
			return errUnavailableKey
		}
		v.Truncate(r.rows)
		v.AppendNull()
		m.pending = append(m.pending, r.wanted[i].Name)
	}
	return nil
}
