package files

import (
	"context"
	"io"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/storage"
)

// A file's checksum is the sum of those of its runs of checksumRun bytes, so that readers can each add their own
// part. It is stored in checkpoints, and so must never change.
const (
	checksumRun = 512 << 10
	// parquetTail is how much of a large Parquet file counts, since a job may read little of the rest.
	// It holds the footer, with the size and the bounds of every column.
	parquetTail    = 128 << 10
	largestAsWhole = 2 << 20
)

// weighRun gives a run's hash an odd factor, by which its place counts.
func weighRun(hash uint64, run int64) uint64 { return hash * uint64(2*run+1) }

// checksummer takes a file's bytes in order.
type checksummer struct {
	run         xxh3.Hasher
	size        int64
	earlierRuns uint64
}

func (c *checksummer) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n, _ := c.run.Write(rest[:min(len(rest), checksumRun-int(c.size%checksumRun))]) // A hash takes everything.
		rest, c.size = rest[n:], c.size+int64(n)
		if c.size%checksumRun == 0 {
			c.earlierRuns += weighRun(c.run.Sum64(), c.size/checksumRun-1)
			c.run.Reset()
		}
	}
	return len(data), nil
}

func (c *checksummer) sum() uint64 {
	if c.size%checksumRun == 0 {
		return c.earlierRuns
	}
	return c.earlierRuns + weighRun(c.run.Sum64(), c.size/checksumRun)
}

func checksumOfBytes(data []byte) uint64 {
	var c checksummer
	_, _ = c.Write(data) // It takes everything.
	return c.sum()
}

// checksumOf reads a file just for its checksum.
func (s *files) checksumOf(ctx context.Context, file storage.Object) (uint64, error) {
	var offset int64
	if s.format.Name == decode.Parquet && file.Size > largestAsWhole {
		offset = file.Size - parquetTail
	}
	stored, err := s.folder.store.Open(ctx, file.Name, offset)
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	var c checksummer
	_, err = io.Copy(&c, stored)
	return c.sum(), err
}

// noteChecksum completes the entry of a file that has been read.
func (f *feed) noteChecksum(file *file, checksum uint64) {
	if !f.source.settings.OrderedNames {
		v := versionOf(file.Object)
		v.checksum = checksum
		f.seen[file.index] = f.source.history.set(file.Name, v)
	}
}
