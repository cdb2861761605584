package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/jsonscan"
)

// splitFunc finds the first record of data. It takes no bytes if it needs more,
// and gives a nil record for bytes that hold none.
type splitFunc func(data []byte, atEOF bool) (record []byte, taken int, err error)

// errUnfinished costs a malformed record. Any other error from a splitFunc costs the file.
var errUnfinished = errors.New("the file ends before its array is closed, so records may be missing")

var newline = []byte("\n")

func splitLine(data []byte, atEOF bool) (line []byte, taken int, err error) {
	end := bytes.IndexByte(data, '\n')
	taken = end + 1
	if end < 0 && atEOF {
		end, taken = len(data), len(data)
	}
	if end > 0 && data[end-1] == '\r' {
		end--
	}
	return data[:max(end, 0)], taken, nil
}

func splitJSONLine(data []byte, atEOF bool) ([]byte, int, error) {
	line, taken, err := splitLine(data, atEOF)
	if len(line) == 0 || line[0] != '{' && len(bytes.TrimSpace(line)) == 0 {
		return nil, taken, err
	}
	return line, taken, err
}

// splitDelimited finds a Protobuf message after its length, as writeDelimitedTo writes it.
func splitDelimited(data []byte, atEOF bool) ([]byte, int, error) {
	size, prefix := binary.Uvarint(data)
	if prefix < 0 || size > decode.MaxRecord-binary.MaxVarintLen64 {
		return nil, 0, fmt.Errorf("a message's length is past the limit of %d MB", decode.MaxRecord>>20)
	}
	end := prefix + int(size)
	if prefix > 0 && end <= len(data) {
		return data[prefix:end], end, nil
	}
	if atEOF && len(data) > 0 {
		return nil, 0, errors.New("it ends inside a message; each must follow its length as a varint")
	}
	return nil, 0, nil
}

const blanks = " \t\r\n"

// isJSONLines reports whether a file that starts with head has a record on each
// line. It takes good evidence to say no, since a broken line then costs more than itself.
func isJSONLines(head []byte) bool {
	head = bytes.TrimLeft(head, blanks)
	first, rest, _ := bytes.Cut(head, newline)
	length, valid := jsonscan.ValidPrefix(head)
	switch {
	case len(head) == 0:
		return true
	case head[0] == '[':
		items := bytes.TrimLeft(head[1:], blanks)
		return len(items) > 0 && items[0] != '{' && items[0] != ']'
	case head[0] != '{':
		return true
	case !valid:
		// A long or faulty object that is printed over many lines goes on with a key.
		return !bytes.HasPrefix(bytes.TrimLeft(rest, blanks), []byte(`"`))
	case length > len(first):
		return false
	default:
		after := bytes.TrimLeft(first[length:], blanks)
		return len(after) == 0 || after[0] != '{' && after[0] != ','
	}
}

// documents finds the objects of a file that holds them in arrays, or one after
// another in any layout. It only matches brackets: the scanner judges the rest.
type documents struct {
	inArray bool
	// indent counts the bytes of the current line that have been taken.
	indent int
}

func (d *documents) split(data []byte, atEOF bool) (record []byte, taken int, err error) {
	if len(data) == 0 {
		if atEOF && d.inArray {
			return nil, 0, errUnfinished
		}
		return nil, 0, nil
	}
	switch c := data[0]; {
	case c == '\n':
		d.indent = 0
		return nil, 1, nil
	case c == ' ' || c == '\t' || c == '\r' || c == ',':
		d.indent++
		return nil, 1, nil
	case c == '[' && !d.inArray, c == ']' && d.inArray:
		d.inArray = !d.inArray
		d.indent++
		return nil, 1, nil
	}
	end := d.valueEnd(data)
	if end == len(data) && !atEOF {
		return nil, 0, nil
	}
	return bytes.TrimRight(data[:end], blanks), end, nil
}

// valueEnd finds the end of the value that starts data. One that is left open
// ends before the next line that can only start another record.
func (d *documents) valueEnd(data []byte) int {
	var depth int
	var inArrays uint64 // A bit for each open bracket, the innermost lowest.
	var last byte
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch c {
		case '"':
			i = closingQuote(data, i+1)
		case '{', '[':
			depth, inArrays = depth+1, inArrays<<1
			if c == '[' {
				inArrays |= 1
			}
		case '}', ']':
			depth, inArrays = depth-1, inArrays>>1
			if depth < 0 {
				return max(i, 1)
			}
			if depth == 0 {
				return i + 1
			}
		case ',':
			if depth == 0 {
				return i
			}
		case '\n':
			expectsValue := last == ':' || inArrays&1 == 1 && (last == '[' || last == ',')
			if depth == 0 || !expectsValue && d.startsRecord(data[i+1:]) {
				return i
			}
			continue
		case ' ', '\t', '\r':
			continue
		}
		last = c
	}
	return len(data)
}

func (d *documents) startsRecord(line []byte) bool {
	text := bytes.TrimLeft(line, " \t")
	return len(text) > 0 && text[0] == '{' && len(line)-len(text) <= d.indent
}

// brackets follows an object or array that is too large to hold, a stretch at a time.
type brackets struct {
	depth             int
	inString, escaped bool
}

// closer returns the place in data of the bracket that ends the value, or -1.
func (b *brackets) closer(data []byte) int {
	for i, c := range data {
		switch {
		case b.escaped:
			b.escaped = false
		case b.inString:
			b.escaped, b.inString = c == '\\', c != '"' && c != '\n'
		case c == '"':
			b.inString = true
		case c == '{' || c == '[':
			b.depth++
		case c == '}' || c == ']':
			b.depth--
			if b.depth <= 0 {
				return i
			}
		}
	}
	return -1
}

// closingQuote returns the last byte of the string whose contents start at i. None spans lines.
func closingQuote(data []byte, i int) int {
	for ; i < len(data) && data[i] != '"'; i++ {
		if data[i] == '\n' {
			return i - 1
		}
		if data[i] == '\\' && i+1 < len(data) && data[i+1] != '\n' {
			i++
		}
	}
	return i
}
