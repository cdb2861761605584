package datetime

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Span is a calendar interval: a length of time in parts that do not convert into each other.
type Span struct{ Months, Days, Micros int64 }

// AppendStored appends the bytes that a vector holds for the span.
func (s Span) AppendStored(dst []byte) []byte {
	for _, part := range [...]int64{s.Months, s.Days, s.Micros} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(part))
	}
	return dst
}

// SpanOf is the inverse of AppendStored.
func SpanOf(stored []byte) Span {
	part := func(i int) int64 { return int64(binary.LittleEndian.Uint64(stored[8*i:])) }
	return Span{part(0), part(1), part(2)}
}

// AppendText prints the span as in "1 years 2 days 0.5 seconds".
func (s Span) AppendText(dst []byte) []byte {
	amounts := [...]int64{
		s.Months / 12, s.Months % 12, s.Days, s.Micros / MicrosPerHour, s.Micros % MicrosPerHour / MicrosPerMinute,
	}
	for i, unit := range [...]string{"years", "months", "days", "hours", "minutes"} {
		if amounts[i] != 0 {
			dst = fmt.Appendf(dst, "%d %s ", amounts[i], unit)
		}
	}
	micros := s.Micros % MicrosPerMinute
	if micros == 0 && s != (Span{}) {
		return bytes.TrimSuffix(dst, []byte{' '})
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	dst = AppendFraction(fmt.Append(dst, micros/MicrosPerSecond), micros%MicrosPerSecond)
	return append(dst, " seconds"...)
}
