package cell

import (
	"testing"
	"time"

	"lakehouse.example/ingest/internal/value/schema"
)

func FuzzSameDayAgainstLeading(f *testing.F) {
	for _, clock := range []string{"T10:00:00", " 23:59:59.5", "T01:02:03.456Z", "T01:02:03.456789", "T01:02:03.Z"} {
		f.Add([]byte("2024-03-09"+clock), true)
	}
	f.Add([]byte("2024-03-09T01:02:03,456"), false)
	f.Add([]byte("2024-03-10T01:02:03.4x6Z"), false)
	f.Fuzz(func(t *testing.T, text []byte, isInUTC bool) {
		for _, kind := range []schema.Kind{schema.Timestamp, schema.TimestampNTZ} {
			p := Parser{Options: Options{Zone: time.FixedZone("east", 3600)}}
			if isInUTC {
				p.Zone = time.UTC
			}
			p.LeadingISO([]byte("2024-03-09T00:00:00"), kind)
			got, ok := p.SameDayISO(text, kind)
			want, length := p.LeadingISO(text, kind)
			if ok && (got != want || length != len(text)) {
				t.Errorf("%s as %s is %d, and in full %d after %d bytes", text, kind, got, want, length)
			}
		}
	})
}
