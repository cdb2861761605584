package functions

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

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func encodingFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "base64(data BINARY) STRING",
			Row:       encodeBase64,
			Summary:   "Base64, with CR LF after every 76 characters.",
		},
		{
			Signature: "unbase64(text STRING) BINARY",
			Row:       decodeBase64,
			Summary:   "The bytes of Base64 text, ignoring characters outside its alphabet.",
		},
		{Signature: "hex(x BIGINT|BINARY|STRING) STRING", Row: encodeHex, Summary: "A number or bytes in hexadecimal."},
		{
			Signature: "unhex(text STRING) BINARY",
			Row:       decodeHex,
			Summary:   "The bytes of hexadecimal text; null if it is not.",
		},
		{
			Signature: "to_binary(text STRING, format STRING = 'hex') BINARY",
			Typing:    typeToBinary,
			Row:       toBinary,
			Summary:   "The bytes of text in the constant format hex, base64 or utf-8; an error if it is malformed.",
		},
		{
			Signature: "try_to_binary(text STRING, format STRING = 'hex') BINARY",
			Typing:    typeToBinary,
			Row:       toBinary,
			Lenient:   true,
			Summary:   "to_binary, or null if the text is malformed.",
		},
		{
			Signature: "bin(n BIGINT) STRING",
			Row: func(s *expr.Step) error {
				return s.PutAppended(strconv.AppendUint(s.Out.Bytes, uint64(s.Long(0)), 2))
			},
			Summary: "A number in binary digits.",
		},
		{
			Signature: "conv(digits STRING, from INT, to INT) STRING",
			Row:       convertBase,
			Summary:   "A 64-bit number in another base from 2 to 36; a negative to prints it with a sign.",
		},
		{
			Signature: "encode(text STRING, charset CHARSET) BINARY",
			Prepare:   recode(true),
			Summary:   "The text's bytes in UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE or UTF-16LE.",
		},
		{
			Signature: "decode(data, charset, more...) STRING",
			Syntax:    "decode(data BINARY, charset CHARSET)",
			Typing:    typeDecode,
			Prepare:   recode(false),
			Summary: "The text that the bytes hold in one of those charsets. " +
				"With more arguments, `decode(x, a, b, ... [, c])` is a CASE in which nulls are equal.",
		},
		{
			Signature: "format_number(x NUMBER, places INTEGER|STRING) STRING",
			Typing:    typeFormatNumber,
			Prepare:   keeping(formatNumber),
			Exact:     true,
			Summary:   "A number as 12,345.68, halves to the even digit; or by a pattern such as `$#,##0.00`.",
		},
		{
			Signature: "format_string(format STRING, values...) STRING",
			Aliases:   "printf",
			Typing:    typeFormatString,
			Prepare:   formatString,
			SeesNulls: true,
			Summary: "Fills a constant format's %s, %d, %x and %f, which take the flags `-+0,`, " +
				"a width and a precision.",
		},
	}
}

func typeDecode(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) == 2 {
		n.Args[0], n.Args[1] = b.Coerce(n.Args[0], binaryType), b.Coerce(n.Args[1], stringType)
		b.CheckText(n.Args[1], checkWith(loadCharset))
		return n
	}
	branches := n.Args[1:]
	for i := 0; i+1 < len(branches); i += 2 {
		branches[i] = b.Apply(n.Pos, "<=>", n.Args[0], branches[i])
	}
	if len(branches)%2 == 0 {
		branches = append(branches, expr.NullOf(stringType, n.Pos))
	}
	return b.Apply(n.Pos, "case", branches...)
}

func encodeBase64(s *expr.Step) error {
	const bytesPerLine = 57
	data := s.Bytes(0)
	for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
		s.Out.Bytes = append(base64.StdEncoding.AppendEncode(s.Out.Bytes, data[:bytesPerLine]), "\r\n"...)
	}
	return s.PutAppended(base64.StdEncoding.AppendEncode(s.Out.Bytes, data))
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

func decodeBase64(s *expr.Step) error {
	s.Scratch = s.Scratch[:0]
	alphabet := base64.RawStdEncoding
	for _, c := range s.Bytes(0) {
		if c == '=' {
			alphabet = base64.StdEncoding
		}
		if isAlphanumeric(c) || c == '+' || c == '/' || c == '=' {
			s.Scratch = append(s.Scratch, c)
		}
	}
	extended, err := alphabet.AppendDecode(s.Out.Bytes, s.Scratch)
	if err != nil {
		return sparkError("CONVERSION_INVALID_INPUT", "%s is not Base64", s.Show(0))
	}
	return s.PutAppended(extended)
}

// putCapitals takes s.Out.Bytes with digits appended, and makes their letters capitals.
func putCapitals(s *expr.Step, extended []byte) error {
	for i := int(s.Out.Offsets[s.Out.Len]); i < len(extended); i++ {
		if extended[i] >= 'a' {
			extended[i] -= 'a' - 'A'
		}
	}
	return s.PutAppended(extended)
}

func encodeHex(s *expr.Step) error {
	if s.Args[0].Type.Kind == schema.Long {
		return putCapitals(s, strconv.AppendUint(s.Out.Bytes, uint64(s.Long(0)), 16))
	}
	return putCapitals(s, hex.AppendEncode(s.Out.Bytes, s.Bytes(0)))
}

func decodeHex(s *expr.Step) error {
	s.Scratch = s.Scratch[:0]
	if len(s.Bytes(0))%2 == 1 {
		s.Scratch = append(s.Scratch, '0')
	}
	s.Scratch = append(s.Scratch, s.Bytes(0)...)
	if extended, err := hex.AppendDecode(s.Out.Bytes, s.Scratch); err == nil {
		return s.PutAppended(extended)
	}
	return nil
}

var binaryFormats = map[string]expr.RowFunc{
	"hex": decodeHex, "base64": decodeStrictBase64, "utf-8": copyBytes, "utf8": copyBytes,
}

func copyBytes(s *expr.Step) error { return s.PutBytes(s.Bytes(0)) }

// decodeStrictBase64 ignores only white space.
func decodeStrictBase64(s *expr.Step) error {
	isForeign := func(c byte) bool { return !isAlphanumeric(c) && strings.IndexByte("+/= \t\n\v\f\r", c) < 0 }
	if slices.ContainsFunc(s.Bytes(0), isForeign) {
		return nil
	}
	return decodeBase64(s)
}

func typeToBinary(b *expr.Binding, n *expr.Node) *expr.Node {
	format := strings.ToLower(b.ConstantText(n, 1, "the format"))
	if binaryFormats[format] == nil && n.Function.Lenient {
		return expr.NullOf(binaryType, n.Pos)
	}
	if binaryFormats[format] == nil {
		return b.Failf(n.Args[1].Pos, "the format of %s is hex, base64 or utf-8", n.Op)
	}
	n.Args[1], n.Guarded = expr.Text(format, n.Args[1].Pos), n.Function.Lenient
	return n
}

func toBinary(s *expr.Step) error {
	err := binaryFormats[string(s.Bytes(1))](s)
	if err != nil || s.Out.Len > s.Row {
		return err
	}
	return sparkError("CONVERSION_INVALID_INPUT", "%s is not %s; use try_to_binary to get null instead",
		s.Show(0), s.Bytes(1))
}

func convertBase(s *expr.Step) error {
	text := bytes.Trim(s.Bytes(0), " ")
	from := s.Int(1)
	to := s.Int(2)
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
	high := value > math.MaxInt64
	switch {
	case errors.Is(err, strconv.ErrRange):
		return overflow(s)
	case to > 0 && negative && high:
		value = math.MaxUint64
	case to > 0 && negative:
		value = -value
	case to < 0 && high:
		value, s.Out.Bytes = -value, append(s.Out.Bytes, '-')
	case to < 0 && negative:
		s.Out.Bytes = append(s.Out.Bytes, '-')
	}
	return putCapitals(s, strconv.AppendUint(s.Out.Bytes, value, max(to, -to)))
}

func loadCharset(name string) (encoding.Encoding, error) {
	switch strings.ToUpper(name) {
	case "UTF-8", "US-ASCII", "ISO-8859-1", "UTF-16", "UTF-16BE", "UTF-16LE":
		return ianaindex.IANA.Encoding(name)
	default:
		return nil, sparkError("INVALID_PARAMETER_VALUE",
			"the charset %q is not one of UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE and UTF-16LE", name)
	}
}

func recode(encode bool) func(*expr.Node) expr.RowFunc {
	return keeping(func(s *expr.Step, charsets *memo[encoding.Encoding]) error {
		charset, err := charsets.get(s.Bytes(1), loadCharset)
		if err != nil {
			return err
		}
		if len(s.Bytes(0)) == 0 {
			return s.PutBytes(nil) // Without a byte-order mark, as in Java.
		}
		var result []byte
		if encode {
			result, err = charset.NewEncoder().Bytes(s.Bytes(0))
		} else {
			result, err = decodeStrictly(charset, s.Bytes(0))
		}
		if err != nil {
			return sparkError("MALFORMED_CHARACTER_CODING", "%s is not text in %s", s.Show(0), s.Bytes(1))
		}
		return s.PutBytes(result)
	})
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
