package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// pieceSize lets a piece stay in a core's own cache between copying and decoding.
	pieceSize = 512 << 10
	// piecesAhead is how many pieces of one file may wait for a worker.
	piecesAhead = 4
	// readAhead is how many pieces may wait in all. It lets many small files, or a few large ones, be open.
	readAhead = 16
)

// piece is a run of whole records of one file.
type piece struct {
	file *file
	// line is the number of data's first line, or of the first record where there are no lines.
	line    int64
	data    []byte
	records [][]byte
	// stored is about how many of the file's bytes the piece stands for.
	stored int64
	// fault is why the piece's only record cannot be decoded.
	fault error
	// part is the piece's number if the file is read in parts. Then line counts from the part's start.
	part int
	// If rows is not zero, columns hold the rows, and there are no records.
	columns []*column.Vector
	rows    int
}

var spares = sync.Pool{New: func() any { return &piece{data: make([]byte, 0, pieceSize+partOverlap+decode.Padding)} }}

func newPiece(f *file, line int64) *piece {
	p := spares.Get().(*piece)
	*p = piece{file: f, line: line, data: p.data[:0], records: p.records[:0], columns: p.columns}
	return p
}

func (p *piece) recycle() {
	if p != nil && cap(p.data) <= 2*pieceSize {
		spares.Put(p)
	}
}

// file is one file being read.
type file struct {
	storage.Object
	path    string
	folders []decode.Folder
	pieces  chan *piece
	// awaited signals that a worker waits for the next piece.
	awaited chan struct{}
	// err is set before pieces is closed, and the rest before the first piece is sent.
	err     error
	layout  *csvscan.Layout
	noLines bool
	// names are the columns that a Parquet file has, and fields those that are read.
	names  []string
	fields []schema.Field
	// unsent counts the stored bytes that were read since the last piece was sent.
	unsent int64
	// parts is set if readers copy their own pieces from the file.
	parts *parts
}

// weight is the file's share of readAhead.
func (f *file) weight() int64 {
	size := f.Size
	if decode.CompressionOf(f.Name) != "" {
		size *= 10
	}
	return min(1+size/pieceSize, piecesAhead+2)
}

func (f *file) send(ctx context.Context, p *piece) error {
	p.stored, f.unsent = f.unsent, 0
	select {
	case f.pieces <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitWorker returns once a worker waits for the file's next piece.
func (f *file) awaitWorker(ctx context.Context) error {
	select {
	case <-f.awaited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// feed hands out the pieces of a range's files in order.
type feed struct {
	source  *files
	objects []storage.Object
	batch   *decode.Batch

	budget *semaphore.Weighted
	opened chan *file
	// cancel is set once reading has begun.
	cancel  context.CancelFunc
	running sync.WaitGroup
	current *file
}

func newFeed(s *files, objects []storage.Object, batch *decode.Batch) *feed {
	return &feed{source: s, objects: objects, batch: batch, budget: semaphore.NewWeighted(readAhead), opened: make(chan *file, readAhead)}
}

func (f *feed) openAll(ctx context.Context) {
	defer close(f.opened)
	for _, object := range f.objects {
		next := &file{
			Object: object, path: f.source.folder.path(object.Name), folders: decode.FoldersOf(object.Name),
			pieces: make(chan *piece, piecesAhead), awaited: make(chan struct{}, 1),
		}
		if f.budget.Acquire(ctx, next.weight()) != nil {
			return
		}
		f.running.Go(func() {
			defer close(next.pieces)
			next.err = f.cut(ctx, next)
		})
		f.opened <- next
	}
}

// next returns the range's next piece, or nil at its end. Calls do not overlap.
func (f *feed) next(ctx context.Context) (*piece, error) {
	if f.cancel == nil {
		var shared context.Context // It outlives the call that happens to come first.
		shared, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		f.running.Go(func() { f.openAll(shared) })
	}
	for {
		if f.current == nil {
			if f.current = <-f.opened; f.current == nil {
				return nil, nil
			}
		}
		if len(f.current.pieces) == 0 && len(f.current.awaited) == 0 {
			f.current.awaited <- struct{}{}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case p := <-f.current.pieces:
			if p != nil {
				return p, nil
			}
		}
		if err := f.current.err; err != nil {
			return nil, explain(f.current.path, err)
		}
		if p := f.current.claimPart(); p != nil {
			return p, nil
		}
		f.budget.Release(f.current.weight())
		f.current = nil
	}
}

// explain names the file in an error from reading it.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return failure.Permanentf("%s cannot be read; allow it, or move the file away: %w", path, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s was removed between being listed and being read: %w", path, err)
	default:
		return fmt.Errorf("%s: %w", path, err)
	}
}

func (f *feed) stop() {
	if f.cancel != nil {
		f.cancel()
		f.running.Wait()
	}
}

func (f *feed) close() {
	f.stop()
	f.batch.Close()
}
