package table

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/keyindex"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// finding is where a file holds the rows of a rowSet.
type finding struct {
	file *txlog.Add
	// rows are live. If there are any, deleted holds the file's dead ones, and stored counts both and all others.
	rows, deleted *datafile.Positions
	stored        int64
}

func (f *finding) isWholeFile() bool {
	return int64(f.rows.GetCardinality()+f.deleted.GetCardinality()) >= f.stored
}

// findAll searches files side by side.
func findAll(ctx context.Context, folder *datafile.Folder, set rowSet, files []*txlog.Add) ([]*finding, error) {
	const remoteReaders = 8
	found := make([]*finding, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), remoteReaders))
	if storage.IsRemote(folder.Store) {
		group.SetLimit(remoteReaders)
	}
	for i, file := range files {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				found[i], err = set.find(ctx, folder, file)
			}
			return err
		})
	}
	return found, group.Wait()
}

// readFound lends visit the wanted columns of the rows that were found.
func readFound(
	ctx context.Context, folder *datafile.Folder, found []*finding, wanted []schema.Field,
	visit func(datafile.Chunk) error,
) error {
	var files []*txlog.Add
	var rows []*datafile.Positions
	for _, f := range found {
		if !f.rows.IsEmpty() {
			files, rows = append(files, f.file), append(rows, f.rows)
		}
	}
	for file, err := range folder.OpenEach(ctx, files) {
		if err != nil {
			return err
		}
		for chunk, err := range file.ReadAt(wanted, rows[0]) {
			if err == nil {
				err = visit(chunk)
			}
			if err != nil {
				return err
			}
		}
		rows = rows[1:]
	}
	return nil
}

func (c *condition) find(ctx context.Context, folder *datafile.Folder, add *txlog.Add) (*finding, error) {
	file, err := folder.Open(ctx, add)
	if err != nil {
		return nil, err
	}
	found := &finding{file: add, rows: new(datafile.Positions), deleted: file.Deleted(), stored: file.Rows()}
	indexes, matches := c.columns(), c.matcher()
	for chunk, err := range file.Read(deltaschema.Pick(folder.Fields, indexes)) {
		if err != nil {
			return nil, err
		}
		match, err := matches(spread(chunk.Columns, indexes), chunk.Rows)
		if err != nil {
			return nil, err
		}
		for row := range chunk.Rows {
			if match(row) {
				found.rows.Add(uint64(chunk.Position(row)))
			}
		}
	}
	return found, ctx.Err()
}

// find asks the file's index, and failing that reads the key's columns.
func (s *keySet) find(ctx context.Context, folder *datafile.Folder, add *txlog.Add) (_ *finding, err error) {
	indexed := indexedFile(add)
	if s.index == nil || !indexed.Suits(s.keys.Len()) {
		return s.scan(ctx, folder, add, nil)
	}
	positions, ok := s.index.Find(indexed, s.digests())
	if !ok {
		builder := s.index.Scanning(indexed)
		if builder != nil {
			defer builder.Close()
		}
		return s.scan(ctx, folder, add, builder)
	}
	found := &finding{file: add, rows: new(datafile.Positions), stored: indexed.Rows}
	if len(positions) == 0 {
		return found, nil
	}
	if found.deleted, err = folder.Deleted(ctx, add); err != nil {
		return nil, err
	}
	found.rows.AddMany(positions)
	found.rows.AndNot(found.deleted)
	return found, nil
}

// scan gives every key to builder, unless that is nil.
func (s *keySet) scan(
	ctx context.Context, folder *datafile.Folder, add *txlog.Add, builder *keyindex.Builder,
) (*finding, error) {
	file, err := folder.Open(ctx, add)
	if err != nil {
		return nil, err
	}
	found := &finding{file: add, rows: new(datafile.Positions), deleted: file.Deleted(), stored: file.Rows()}
	var mixed []uint64
	var key []byte
	for chunk, err := range file.ReadStored(s.fields) {
		if err != nil {
			return nil, err
		}
		mixed = append(mixed[:0], make([]uint64, chunk.Rows)...)
		mix(mixed, chunk.Columns)
		for row, hash := range mixed {
			if s.sieve.mayHold(hash) && s.idOf(chunk.Columns, row, &key) >= 0 {
				found.rows.Add(uint64(chunk.Position(row)))
			}
		}
		for row := 0; builder != nil && row < chunk.Rows; row++ {
			key = column.AppendRowKey(key[:0], chunk.Columns, row)
			builder.Add(key)
		}
	}
	found.rows.AndNot(found.deleted)
	return found, ctx.Err()
}

// indexedFile has no rows if the log does not count them, and then suits no index.
func indexedFile(add *txlog.Add) keyindex.File {
	rows, _ := deltaschema.Rows(add.Stats)
	return keyindex.File{Name: fmt.Sprint(add.Path, " ", add.Size, " ", add.ModificationTime), Rows: rows}
}

// indexes gives a writer the cache for its table and key, as they are now.
type indexes struct {
	mu       sync.Mutex
	identity string
	cache    *keyindex.Cache
}

// indexFor returns nil if the writer keeps no indexes.
func (w *Writer) indexFor(to target) *keyindex.Cache {
	if w.options.IndexDir == "" {
		return nil
	}
	identity := fmt.Sprintf("%q %q %q", w.log, to.Metadata.ID, deltaschema.Format(to.folder.ToRead(to.keyFields())))
	w.indexes.mu.Lock()
	defer w.indexes.mu.Unlock()
	if identity != w.indexes.identity {
		w.indexes.identity = identity
		w.indexes.cache = keyindex.New(w.options.IndexDir, identity)
	}
	w.indexes.cache.Tidy(func() (live []keyindex.File) {
		for file := range w.log.Head().Files() {
			live = append(live, indexedFile(file))
		}
		return live
	})
	return w.indexes.cache
}
