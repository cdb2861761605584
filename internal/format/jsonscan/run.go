package jsonscan

import (
	"bytes"
	"unicode/utf8"
	"unsafe"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// groupSize keeps records in the nearest cache between being outlined and converted.
	groupSize = 64
	// longestRest is how many records in a row are left to Append when none can be outlined.
	longestRest = 256
)

// outlines holds those of one group of records.
type outlines struct {
	spans []span
	width int
	// misses counts the runs in a row that were empty, and rest how many will not be tried.
	misses, rest int
}

func (o *outlines) at(row, place int) span { return o.spans[row*o.width+place] }

// AppendRun does what Append would for as many of the leading records as it can
// take a column at a time, and returns their number. The next one is for Append.
func (s *Scanner) AppendRun(columns []*column.Vector, row int, records [][]byte) (taken int) {
	o := &s.outlines
	if o.rest > 0 || !canOutline {
		o.rest = max(o.rest-1, 0)
		return 0
	}
	if o.spans == nil {
		o.width = firstWanted + len(columns)
		o.spans = make([]span, (groupSize+1)*o.width)
	}
	for whole := true; whole && taken < len(records); {
		group := records[taken:min(taken+groupSize, len(records))]
		count := s.appendGroup(columns, row+taken, group)
		taken, whole = taken+count, count == len(group)
	}
	if taken > 0 {
		o.misses = 0
	} else {
		o.misses++
		o.rest = min(o.misses/4, longestRest)
	}
	return taken
}

func (s *Scanner) appendGroup(columns []*column.Vector, row int, group [][]byte) int {
	o := &s.outlines
	outlined := outline(s.root, group, &o.spans[0], o.width)
	count := 0
	for ; count < outlined; count++ {
		rough := o.at(count, roughText)
		if rough.end > 0 && !isValidText(group[count][rough.start:rough.end]) {
			break
		}
	}
	for i, v := range columns {
		count = s.appendColumn(s.root.children[i], v, group[:count])
	}
	if count < outlined {
		truncateAll(columns, row+count)
	}
	clear(o.spans[:(outlined+1)*o.width])
	return count
}

// isValidText checks what an outline leaves open.
func isValidText(text []byte) bool {
	for rest := text; ; {
		escape := bytes.IndexByte(rest, '\\')
		if escape < 0 {
			return utf8.Valid(text)
		}
		size := escapeSize(rest[escape:])
		if size == 0 {
			return false
		}
		rest = rest[escape+size:]
	}
}

// appendColumn converts one field of outlined records, and returns the first whose value is at fault.
func (s *Scanner) appendColumn(n *node, v *column.Vector, group [][]byte) int {
	place := firstWanted + n.index
	for row := 0; ; row++ {
		switch n.kind {
		case schema.String:
			row = s.outlines.appendStrings(v, group, row, place)
		case schema.Timestamp, schema.TimestampNTZ:
			row = s.appendTimes(v, group, row, place)
		case schema.Long, schema.Int, schema.Double, schema.Decimal:
			row = s.outlines.appendNumbers(v, group, row, place)
		case schema.Boolean:
			row = s.outlines.appendBooleans(v, group, row, place)
		default:
		}
		if row == len(group) {
			return row
		}
		value := s.outlines.at(row, place)
		if value.end == 0 {
			v.AppendNull()
		} else {
			s.load(group[row])
			if s.value(int(value.start), n, v) == failed {
				return row
			}
		}
		if n.required && v.IsNull(v.Len-1) {
			return row
		}
	}
}

// Each of the next four converts from row on, and returns the first that is not of the usual form.
// A missing value is never that, since its span starts at the record's brace.

func (o *outlines) appendStrings(v *column.Vector, group [][]byte, row, place int) int {
	first, text, offsets := row, v.Bytes, v.Offsets
	for ; row < len(group); row++ {
		value, record := o.at(row, place), group[row]
		if record[value.start] != '"' {
			break
		}
		contents := record[value.start+1 : value.end-1]
		if o.at(row, roughText).end > 0 && bytes.IndexByte(contents, '\\') >= 0 {
			break
		}
		size := len(text)
		if len(contents) <= Padding && cap(text)-size >= Padding {
			// Two halves compile to plain moves, and the whole to a call.
			from := (*[2][Padding / 2]byte)(unsafe.Pointer(&record[value.start+1]))
			to := (*[2][Padding / 2]byte)(unsafe.Pointer(&text[:size+1][size]))
			to[0], to[1] = from[0], from[1]
			text = text[:size+len(contents)]
		} else {
			text = append(text, contents...)
		}
		offsets = append(offsets, int32(len(text)))
	}
	v.Bytes, v.Offsets, v.Len = text, offsets, v.Len+row-first
	return row
}

func (s *Scanner) appendTimes(v *column.Vector, group [][]byte, row, place int) int {
	if s.cells.TimestampPattern != nil {
		return row
	}
	first, times, kind := row, v.Ints, v.Type.Kind
	for ; row < len(group); row++ {
		value, record := s.outlines.at(row, place), group[row]
		if record[value.start] != '"' {
			break
		}
		contents := record[value.start+1 : value.end-1]
		micros, ok := s.cells.SameDayISO(contents, kind)
		if !ok {
			var length int
			micros, length = s.cells.LeadingISO(contents, kind)
			if length == 0 || length < len(contents) {
				break
			}
		}
		times = append(times, micros)
	}
	v.Ints, v.Len = times, v.Len+row-first
	return row
}

func (o *outlines) appendNumbers(v *column.Vector, group [][]byte, row, place int) int {
	for kind := v.Type.Kind; row < len(group); row++ {
		unscaled, scale, ok := cursorAt(group[row]).checkedNumber(o.at(row, place))
		switch {
		case !ok:
		case kind == schema.Decimal:
			ok = cell.AppendExactDecimal(v, unscaled, scale)
		case kind == schema.Double:
			ok = cell.AppendExactDouble(v, unscaled, scale)
		default:
			ok = scale == 0 && cell.Fits(unscaled, kind)
			if ok {
				v.AppendInt(unscaled)
			}
		}
		if !ok {
			break
		}
	}
	return row
}

func (o *outlines) appendBooleans(v *column.Vector, group [][]byte, row, place int) int {
	for ; row < len(group); row++ {
		// Both words end in e, so that no branch has to guess which it is.
		value := o.at(row, place)
		if value.end == 0 || group[row][value.end-1] != 'e' {
			break
		}
		v.AppendInt(int64(len("false")) - int64(value.end-value.start))
	}
	return row
}
