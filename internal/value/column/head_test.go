package column

import (
	"bytes"
	"cmp"
	"testing"
	"unicode/utf8"
)

func FuzzHeadsCompareAsTheirBytes(f *testing.F) {
	f.Add([]byte("customer-1"), []byte("customer-10 and what follows it"))
	f.Add([]byte("0123456789abcdefX"), []byte("0123456789abcdefY"))
	f.Add([]byte("\xc3"), []byte("\xa9 is the rest of the character"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		data, middle := append(bytes.Clone(a), b...), int32(len(a))
		first := HeadOf(data, 0, middle)
		second := HeadOf(data, middle, int32(len(data)))
		filled := func(text []byte) []byte { return append(bytes.Clone(text), make([]byte, HeadBytes)...)[:HeadBytes] }
		got := cmp.Or(cmp.Compare(first.High, second.High), cmp.Compare(first.Low, second.Low))
		if want := bytes.Compare(filled(a), filled(b)); got != want {
			t.Errorf("the heads compare as %d, and the bytes as %d", got, want)
		}
		if IsUTF8(data[:middle]) != utf8.Valid(a) {
			t.Errorf("IsUTF8 is wrong about %q", a)
		}
	})
}
