package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"lakehouse.example/ingest/internal/value/schema"
)

func encodingFunctions() []*function {
	return []*function{
		{signature: "base64(data BINARY) STRING", row: encodeBase64, summary: "Base64, with CR LF after every 76 characters."},
		{signature: "unbase64(text STRING) BINARY", row: decodeBase64, summary: "The bytes of Base64 text, ignoring characters outside its alphabet."},
		{signature: "hex(x BIGINT|BINARY|STRING) STRING", row: encodeHex, summary: "A number or bytes in hexadecimal."},
		{signature: "unhex(text STRING) BINARY", row: decodeHex, summary: "The bytes of hexadecimal text; null if it is not."},
		{signature: "to_binary(text STRING, format STRING = 'hex') BINARY", typing: typeToBinary, row: toBinary,
			summary: "The bytes of text in the constant format hex, base64 or utf-8; an error if it is malformed."},
		{signature: "try_to_binary(text STRING, format STRING = 'hex') BINARY", typing: typeToBinary, row: toBinary, lenient: true,
			summary: "to_binary, or null if the text is malformed."},
		{signature: "bin(n BIGINT) STRING", summary: "A number in binary digits.",
			row: func(s *step) error { return s.putAppended(strconv.AppendUint(s.out.Bytes, uint64(s.long(0)), 2)) }},
		{signature: "conv(digits STRING, from INT, to INT) STRING", row: convertBase,
			summary: "A 64-bit number in another base from 2 to 36; a negative to prints it with a sign."},
		{signature: "encode(text STRING, charset CHARSET) BINARY", row: recode(true),
			summary: "The text's bytes in UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE or UTF-16LE."},
		{signature: "decode(data, charset, more...) STRING", syntax: "decode(data BINARY, charset CHARSET)", typing: typeDecode, row: recode(false),
			summary: "The text that the bytes hold in one of those charsets. With more arguments, `decode(x, a, b, ... [, c])` is a CASE in which nulls are equal."},
		{signature: "format_number(x NUMBER, places INTEGER|STRING) STRING", syntax: "format_number(x NUMBER, places INTEGER)", typing: typeFormatNumber, row: formatNumber, exact: true,
			summary: "A number as 12,345.68, halves to the even digit."},
		{signature: "format_string(format STRING, values...) STRING", aliases: "printf", typing: typeFormatString, prepare: formatString, seesNulls: true,
			summary: "Fills a constant format's %s, %d, %x and %f, which take the flags `-+0,`, a width and a precision."},
	}
}

func typeDecode(b *binding, n *Node) *Node {
	if len(n.Args) == 2 {
		n.Args[0], n.Args[1] = b.coerce(n.Args[0], binaryType), b.coerce(n.Args[1], stringType)
		b.checkText(n.Args[1], "CHARSET")
		return n
	}
	branches := n.Args[1:]
	for i := 0; i+1 < len(branches); i += 2 {
		branches[i] = b.apply(n.Pos, "<=>", n.Args[0], branches[i])
	}
	if len(branches)%2 == 0 {
		branches = append(branches, nullOf(stringType, n.Pos))
	}
	return b.apply(n.Pos, "case", branches...)
}

func encodeBase64(s *step) error {
	const bytesPerLine = 57
	data := s.bytes(0)
	for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
		s.out.Bytes = append(base64.StdEncoding.AppendEncode(s.out.Bytes, data[:bytesPerLine]), "\r\n"...)
	}
	return s.putAppended(base64.StdEncoding.AppendEncode(s.out.Bytes, data))
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

func decodeBase64(s *step) error {
	s.scratch = s.scratch[:0]
	alphabet := base64.RawStdEncoding
	for _, c := range s.bytes(0) {
		if c == '=' {
			alphabet = base64.StdEncoding
		}
		if isAlphanumeric(c) || c == '+' || c == '/' || c == '=' {
			s.scratch = append(s.scratch, c)
		}
	}
	extended, err := alphabet.AppendDecode(s.out.Bytes, s.scratch)
	if err != nil {
		return sparkError("CONVERSION_INVALID_INPUT", "%s is not Base64", s.show(0))
	}
	return s.putAppended(extended)
}

// putCapitals takes s.out.Bytes with digits appended, and makes their letters capitals.
func (s *step) putCapitals(extended []byte) error {
	for i := int(s.out.Offsets[s.out.Len]); i < len(extended); i++ {
		if extended[i] >= 'a' {
			extended[i] -= 'a' - 'A'
		}
	}
	return s.putAppended(extended)
}

func encodeHex(s *step) error {
	if s.args[0].Type.Kind == schema.Long {
		return s.putCapitals(strconv.AppendUint(s.out.Bytes, uint64(s.long(0)), 16))
	}
	return s.putCapitals(hex.AppendEncode(s.out.Bytes, s.bytes(0)))
}

func decodeHex(s *step) error {
	s.scratch = append(append(s.scratch[:0], "0"[:len(s.bytes(0))%2]...), s.bytes(0)...)
	if extended, err := hex.AppendDecode(s.out.Bytes, s.scratch); err == nil {
		return s.putAppended(extended)
	}
	return nil
}

var binaryFormats = map[string]rowFunc{"hex": decodeHex, "base64": decodeStrictBase64, "utf-8": copyBytes, "utf8": copyBytes}

func copyBytes(s *step) error { return s.putBytes(s.bytes(0)) }

// decodeStrictBase64 ignores only white space.
func decodeStrictBase64(s *step) error {
	if slices.ContainsFunc(s.bytes(0), func(c byte) bool { return !isAlphanumeric(c) && strings.IndexByte("+/= \t\n\v\f\r", c) < 0 }) {
		return nil
	}
	return decodeBase64(s)
}

func typeToBinary(b *binding, n *Node) *Node {
	format := strings.ToLower(b.constantText(n, 1, "the format"))
	if binaryFormats[format] == nil {
		return b.failf(n.Args[1].Pos, "the format of %s is hex, base64 or utf-8", n.Op)
	}
	n.Args[1], n.guarded = textConstant(format, n.Args[1].Pos), functions[n.Op].lenient
	return n
}

func toBinary(s *step) error {
	if err := binaryFormats[string(s.bytes(1))](s); err != nil || s.out.Len > s.row {
		return err
	}
	return sparkError("CONVERSION_INVALID_INPUT", "%s is not %s; use try_to_binary to get null instead", s.show(0), s.bytes(1))
}

func convertBase(s *step) error {
	text, from, to := bytes.Trim(s.bytes(0), " "), s.int(1), s.int(2)
	if len(text) == 0 || from < 2 || from > 36 || max(to, -to) < 2 || max(to, -to) > 36 {
		return nil
	}
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	// The number ends at the first character that is not one of its digits.
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	length := 0
	for length < len(text) && isAlphanumeric(text[length]) && strings.IndexByte(digits[:from], text[length]|0x20) >= 0 {
		length++
	}
	value, err := strconv.ParseUint(string(text[:length]), from, 64)
	switch high := value > math.MaxInt64; {
	case errors.Is(err, strconv.ErrRange):
		return overflow(s)
	case to > 0 && negative && high:
		value = math.MaxUint64
	case to > 0 && negative:
		value = -value
	case to < 0 && high:
		value, s.out.Bytes = -value, append(s.out.Bytes, '-')
	case to < 0 && negative:
		s.out.Bytes = append(s.out.Bytes, '-')
	}
	return s.putCapitals(strconv.AppendUint(s.out.Bytes, value, max(to, -to)))
}

func loadCharset(name string) (encoding.Encoding, error) {
	switch strings.ToUpper(name) {
	case "UTF-8", "US-ASCII", "ISO-8859-1", "UTF-16", "UTF-16BE", "UTF-16LE":
		return ianaindex.IANA.Encoding(name)
	default:
		return nil, sparkError("INVALID_PARAMETER_VALUE", "the charset %q is not one of UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE and UTF-16LE", name)
	}
}

func recode(encode bool) rowFunc {
	return func(s *step) error {
		charset, err := s.charsets.get(s.bytes(1), loadCharset)
		if err != nil {
			return err
		}
		var result []byte
		if encode {
			result, err = charset.NewEncoder().Bytes(s.bytes(0))
		} else {
			result, err = decodeStrictly(charset, s.bytes(0))
		}
		if err != nil {
			return sparkError("MALFORMED_CHARACTER_CODING", "%s is not text in %s", s.show(0), s.bytes(1))
		}
		return s.putBytes(result[:len(result)*min(len(s.bytes(0)), 1)])
	}
}

// decodeStrictly fails where the decoder puts in a U+FFFD that the data did not hold.
func decodeStrictly(charset encoding.Encoding, data []byte) ([]byte, error) {
	text, err := charset.NewDecoder().Bytes(data)
	if err != nil || !bytes.Contains(text, []byte("\uFFFD")) {
		return text, err
	}
	again, err := charset.NewEncoder().Bytes(text)
	if err == nil && !bytes.Equal(again, data) && !bytes.Equal(bytes.TrimPrefix(again, []byte{0xfe, 0xff}), data) {
		err = encoding.ErrInvalidUTF8
	}
	return text, err
}
