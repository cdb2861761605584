package python

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"
)

func frameOf(lengths frameLengths, content string) []byte {
	frame, _ := binary.Append(nil, binary.LittleEndian, lengths) // Its size is fixed.
	return append(frame, content...)
}

func TestAReplyPastTheLimitIsRefusedBeforeItIsRead(t *testing.T) {
	_, err := readReply(bytes.NewReader(frameOf(frameLengths{2, largestReply + 1}, "{}")))
	if !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

// FuzzReply wants a reply to take exactly the bytes that its frame announces.
func FuzzReply(f *testing.F) {
	f.Add(`{"failed":[{"row":1,"message":"no"}]}`, "rows", 0)
	f.Add(`{"progress":true}`, "", 3)
	f.Fuzz(func(t *testing.T, header, body string, missing int) {
		frame := frameOf(frameLengths{uint32(len(header)), uint64(len(body))}, header+body)
		missing = max(0, min(missing, len(frame)))
		answer, err := readReply(bytes.NewReader(frame[:len(frame)-missing]))
		if err == nil && (missing > 0 || string(answer.body) != body) {
			t.Errorf("with %d bytes missing, the body is %q", missing, answer.body)
		}
	})
}
