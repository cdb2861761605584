package record_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"testing"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func sealed(body []byte) []byte {
	return fmt.Appendf(nil, `{"format":2,"crc32c":%d,"body":%s}`,
		crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)), body)
}

// FuzzCheckpoint gives a checkpoint's files any content, perhaps with the right checksum. Reading them either works
// or asks for a person.
func FuzzCheckpoint(f *testing.F) {
	const files = `"state":[{"owner":"seen","name":"s","size":3},{"owner":"a","name":"s","note":"0 0 0 0 0 0 0 0 1 1"}]`
	f.Add([]byte(`{"id":0,`+files+`,"content":{"sources":[{"id":1}],"outputs":[{"id":1,"steps":[{"id":"a"}]}]}}`),
		[]byte(`{"attempt":0,"report":{"receipts":{"1":{}}}}`), true)
	f.Add([]byte(`{"id":0,"content":{"meaning":{"dedupe":["k"],"mode":"append"},"clock":{"behind":["0"]}}}`),
		[]byte("\xff\x06\x00\x00S2sTwO"), true)
	f.Add(sealed([]byte(`{"id":0,`+files+`,"content":{}}`)), sealed([]byte(`{"report":{"receipt":1}}`)), false)
	f.Fuzz(func(t *testing.T, batch, other []byte, isSealed bool) {
		store := storage.NewMemory()
		ctx := storagetest.Serve(t.Context(), store)
		check := func(err error) {
			if err != nil && !failure.IsPermanent(err) {
				t.Fatalf("a job would retry for ever: %v", err)
			}
		}
		check(store.Put(ctx, "c/state/s", other))
		if isSealed {
			batch, other = sealed(batch), sealed(other)
		}
		check(store.Put(ctx, "c/offsets/00000000000000000000", batch))
		check(store.Put(ctx, "c/commits/00000000000000000000", other))
		c, err := checkpoint.Open(ctx, "s3://c", "job")
		if err != nil {
			t.Fatal(err)
		}
		last, err := record.Latest(ctx, c)
		check(err)
		if err != nil {
			return
		}
		_, err = record.ReportOf(ctx, c, last)
		check(err)
		for _, file := range last.Needed(last.State) {
			_, _ = new(lsm.Info).ReadNote(file.Note)
			_ = c.ReadState(ctx, file, func(r io.Reader) error {
				_, err := io.Copy(io.Discard, r)
				return err
			})
		}
	})
}
