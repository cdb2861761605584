package files

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// pieceSize lets a piece stay in a core's own cache between copying and decoding.
	// A part of a file is one piece, and one run of its checksum.
	pieceSize = checksumRun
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
	// layout is how the records are written, if they are CSV.
	layout *csvscan.Layout
	// skipped counts the lines among the records that hold none.
	skipped int
	// stored is about how many of the file's bytes the piece stands for.
	stored int64
	// fault is why the piece's only record cannot be decoded.
	fault error
	// notText says, by record, which rows of a Parquet file hold a STRING that is not UTF-8.
	notText map[int]error
	// part is the piece's number if the file is read in parts. Then line counts from the part's start.
	part int
	// columns hold the rows of a Parquet file. If rows is not zero, there are no records.
	columns []*column.Vector
	rows    int
}

var spares = sync.Pool{New: func() any {
	return &piece{data: make([]byte, 0, pieceSize+partOverlap+decode.Padding)}
}}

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
	// index is the file's place in its range.
	index   int
	path    string
	folders []decode.Folder
	pieces  chan *piece
	// awaited signals that a worker waits for the next piece.
	awaited chan struct{}
	// isAwaited is set from that signal until a piece is sent.
	isAwaited bool
	// trial is set while pieces are held back.
	trial *trial
	// isPlain is set if the file is not compressed, and checksum once all of it has been read.
	isPlain  bool
	checksum uint64
	// err is set before pieces is closed, and the rest before the first piece is sent.
	err     error
	noLines bool
	// schema and names are the columns that a Parquet file has, and fields those that are read.
	names          []string
	schema, fields []schema.Field
	// undeclared are those of names that the job's schema lacks.
	undeclared []string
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
	if f.trial != nil {
		f.trial.hold(p)
		return nil
	}
	return f.pass(ctx, p)
}

func (f *file) pass(ctx context.Context, p *piece) error {
	f.isAwaited = false
	select {
	case f.pieces <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitWorker returns once a worker waits for the file's next piece. It holds back a record
// that is larger than a piece, so that such records are never read ahead.
func (f *file) awaitWorker(ctx context.Context) error {
	if f.isAwaited {
		return nil
	}
	select {
	case <-f.awaited:
		f.isAwaited = true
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
	// seen is the part of Range.Seen that stands for objects.
	seen []string
	// skipped counts the lines that held no record, and skippedIn is the path of a file that has some.
	skipped   atomic.Int64
	skippedIn atomic.Pointer[string]

	budget *semaphore.Weighted
	opened chan *file
	// cancel is set once reading has begun.
	cancel  context.CancelFunc
	running sync.WaitGroup
	current *file
}

func newFeed(s *files, objects []storage.Object, batch *decode.Batch) *feed {
	return &feed{
		source: s, objects: objects, batch: batch,
		budget: semaphore.NewWeighted(readAhead), opened: make(chan *file, readAhead),
	}
}

func (f *feed) openAll(ctx context.Context) {
	defer close(f.opened)
	for index, object := range f.objects {
		next := &file{
			Object: object, index: index, folders: decode.FoldersOf(object.Name),
			path:   escapeInvalid(f.source.folder.path(object.Name)),
			pieces: make(chan *piece, piecesAhead), awaited: make(chan struct{}, 1),
		}
		if f.budget.Acquire(ctx, next.weight()) != nil {
			return
		}
		f.running.Go(func() {
			defer close(next.pieces)
			if f.source.rejectsDamaged() {
				next.err = f.cutOrReject(ctx, next)
			} else {
				next.err = f.cut(ctx, next)
			}
			if next.checksum != 0 {
				f.noteChecksum(next, next.checksum)
			}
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
			f.current = <-f.opened
			if f.current == nil {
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

func (f *feed) stop() {
	if f.cancel != nil {
		f.cancel()
		f.running.Wait()
	}
}

func (f *feed) close() {
	f.stop()
	f.batch.Close()
	if skipped := f.skipped.Swap(0); skipped > 0 {
		f.source.log.Info("skipped lines that hold no record, such as blank ones, comments and titles",
			"lines", skipped, "file", *f.skippedIn.Load())
	}
}
