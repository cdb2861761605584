package registry

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"
)

// FuzzFrameAgainstFranzGo wants the id and the indexes that another client reads, from any frame that both take.
func FuzzFrameAgainstFranzGo(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x07\x00body"))
	f.Add([]byte("\x00\x00\x01\x00\x07\x04\x02\x06body"))
	f.Add([]byte("\x010123456789abcdef\x02\x02"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var theirs sr.ConfluentHeader
		id, afterID, isFramed := cutID(frame)
		theirID, _, err := theirs.DecodeID(frame)
		if err == nil && (!isFramed || id.number != int32(theirID) || id.guid != uuid.Nil) {
			t.Fatalf("the id is %v, want %d", id, theirID)
		}
		indexes, body, err := cutIndexes(afterID)
		if err != nil {
			return
		}
		if len(indexes) == 0 {
			indexes = []int{0} // A count of none stands for the first message.
		}
		theirIndexes, theirBody, err := theirs.DecodeIndex(afterID, 0)
		if err != nil || !cmp.Equal(indexes, theirIndexes, cmpopts.EquateEmpty()) || !bytes.Equal(body, theirBody) {
			t.Errorf("the indexes are %v before %q, want %v before %q (%v)", indexes, body, theirIndexes, theirBody,
				err)
		}
	})
}
