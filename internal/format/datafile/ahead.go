package datafile

import (
	"context"
	"iter"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/txlog"
)

// Opening a small file fetches all of it, so what is opened ahead is bounded in bytes too.
const aheadFiles, aheadBytes = 16, 16 << 20

// OpenEach yields files, opened, in order, and stops after an error. On S3 it opens
// the next few meanwhile, since reading small files there is nearly all waiting.
func (f *Folder) OpenEach(ctx context.Context, files []*txlog.Add) iter.Seq2[*File, error] {
	type opened struct {
		file *File
		err  error
	}
	most := 1
	if storage.IsRemote(f.Store) {
		most = aheadFiles
	}
	return func(yield func(*File, error) bool) {
		var ahead []chan opened
		var bytes int64
		for i, add := range files {
			for len(ahead) < most && i+len(ahead) < len(files) && bytes < aheadBytes {
				later, result := files[i+len(ahead)], make(chan opened, 1)
				ahead, bytes = append(ahead, result), bytes+weight(later)
				go func() {
					file, err := f.Open(ctx, later)
					result <- opened{file, err}
				}()
			}
			next := <-ahead[0]
			ahead, bytes = ahead[1:], bytes-weight(add)
			if !yield(next.file, next.err) || next.err != nil {
				return
			}
		}
	}
}

func weight(file *txlog.Add) int64 { return min(max(file.Size, 0), aheadBytes) }
