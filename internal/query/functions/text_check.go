package functions

import (
	"slices"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/render"
)

func textCheckingFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "make_valid_utf8(text STRING) STRING",
			Row: func(s *expr.Step) error {
				return s.PutAppended(render.AppendValidUTF8(s.Out.Bytes, s.Bytes(0)))
			},
			Summary: "The text, with U+FFFD for bytes that are not UTF-8.",
		},
		{Signature: "validate_utf8(text STRING) STRING", Row: validateUTF8,
			Summary: "The text; an error unless it is UTF-8."},
		{
			Signature: "try_validate_utf8(text STRING) STRING",
			Row:       validateUTF8,
			Lenient:   true,
			Summary:   "The text; null unless it is UTF-8.",
		},
		{
			Signature: "luhn_check(digits STRING) BOOLEAN",
			Row:       luhnCheck,
			Summary:   "Whether the text is digits with a right Luhn checksum, as a card's number is.",
		},
		{
			Signature: "quote(text STRING) STRING",
			Typing:    expr.Means(`concat("'", replace(text, "'", "\\'"), "'")`),
			Summary:   "The text in single quotes, with a backslash before each inside it.",
		},
		{
			Signature: "collation(text STRING) STRING",
			Typing: func(_ *expr.Binding, n *expr.Node) *expr.Node {
				return expr.Text("SYSTEM.BUILTIN.UTF8_BINARY", n.Pos)
			},
			Exact:   true,
			Summary: "The name of the one collation, which compares bytes.",
		},
	}
}

func validateUTF8(s *expr.Step) error {
	if !utf8.Valid(s.Bytes(0)) {
		return sparkError("INVALID_UTF8_STRING", "%s is not UTF-8; use try_validate_utf8 to get null instead",
			s.Show(0))
	}
	return s.PutBytes(s.Bytes(0))
}

func luhnCheck(s *expr.Step) error {
	digits, sum := asciiDigits(s.Bytes(0)), 0
	for i, c := range slices.Backward(digits) {
		digit := int(c - '0')
		if digit > 9 {
			return s.PutBool(false)
		}
		if (len(digits)-i)%2 == 0 {
			digit = 2*digit/10 + 2*digit%10
		}
		sum += digit
	}
	return s.PutBool(len(digits) > 0 && sum%10 == 0)
}
