package kafka

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzRecordAgainstKmsg(f *testing.F) {
	f.Add(int64(0), int32(0), []byte(nil), []byte{})
	f.Add(int64(-1<<40), int32(8191), []byte("key"), bytes.Repeat([]byte("value"), 2000))
	f.Add(int64(-64), int32(64), []byte{}, []byte("\x0c\x00\x00\x00\x01\x7e\x00"))
	f.Fuzz(func(t *testing.T, millis int64, offset int32, key, value []byte) {
		(&wire{data: value}).record(&batch{}) // Any bytes must be safe to read.

		want := kmsg.Record{TimestampDelta64: millis, OffsetDelta: offset, Key: key, Value: value, Headers: []kmsg.Header{{Key: "a"}}}
		body := want.AppendTo(nil)[1:]
		in := wire{data: append(binary.AppendVarint(nil, int64(len(body))), body...)}
		got, gotValue := in.record(&batch{})
		if in.damaged || in.at != len(in.data) || got.millis != millis || got.offset != int64(offset) || string(got.headers) != "\x02\x02a\x01" ||
			!bytes.Equal(got.key, key) || (got.key == nil) != (key == nil) || !bytes.Equal(gotValue, value) || (gotValue == nil) != (value == nil) {
			t.Errorf("it is read as %+v with the value %q", got, gotValue)
		}
	})
}
