package files

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/report/failure"
)

// charset is the encoding of a source's text.
type charset struct {
	encoding encoding.Encoding
	// isLegacy is set if the encoding has no U+FFFD, so that each one stands for bytes that its decoder gave up on.
	isLegacy bool
}

func charsetOf(name string) (charset, error) {
	found, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return charset{}, failure.Settingf("encoding",
			"unknown encoding %q; common ones are windows-1252, iso-8859-2, shift_jis and utf-16le", name)
	}
	name, _ = htmlindex.Name(found) // It has just been found there.
	if name == "utf-8" {
		found = encoding.Nop // Its decoder would replace bad bytes, where a scanner rejects their record.
	}
	return charset{encoding: found, isLegacy: !strings.HasPrefix(name, "utf-")}, nil
}

// decode gives text as UTF-8. A byte-order mark comes before the charset.
func (c charset) decode(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(c.encoding.NewDecoder()))
}

// spoilReplaced makes the characters that could not be decoded invalid, so that their records are rejected.
func (c charset) spoilReplaced(text []byte) {
	for c.isLegacy {
		at := bytes.Index(text, []byte("\ufffd"))
		if at < 0 {
			return
		}
		text[at] = 0xff
		text = text[at:]
	}
}
