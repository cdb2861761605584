package render

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AppendValidUTF8 appends text with U+FFFD in place of each sequence that is not UTF-8, as Spark shows it.
func AppendValidUTF8(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	dst, _, _ = transform.Append(unicode.UTF8.NewDecoder(), dst, text) // It takes any bytes.
	return dst
}
