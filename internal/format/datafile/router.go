package datafile

import (
	"context"
	"fmt"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

const (
	// An open file holds a row group and parts of an upload, so few partitions get one early.
	mostOpenFiles = 4
	// openAtBytes is how much a partition must have waiting to get one.
	openAtBytes = 1 << 20
	// spillAtBytes is how much may wait in memory for all the others.
	spillAtBytes = 24 << 20
	// Up to orderlyPartitions are finished one after another. Past that, round trips would dominate.
	orderlyPartitions, finishers = 8, 8
)

// Router sends rows to their partitions. Each gets one file, or as many as it
// fills, and memory is bounded however many there are: the rows of those
// without an open file wait in memory and then in a temporary file.
type Router struct {
	folder *Folder
	format Format
	stem   string
	fields []schema.Field

	known      keytable.Table
	partitions []*partition
	openFiles  int
	waiting    int
	spill      spill

	keys     keytable.Keys
	routes   []int32
	touched  []*partition
	gathered []*column.Vector
}

type partition struct {
	writer *Writer
	open   bool
	// held are the rows not yet written.
	held heldRows
	// rows are those of the chunk in hand.
	rows []int32
}

// NewRouter returns a router for rows with all the table's columns.
func (f *Folder) NewRouter(format Format, stem string) *Router {
	fields := f.dataFields()
	return &Router{folder: f, format: format, stem: stem, fields: fields, gathered: column.NewAll(fields)}
}

// Write takes rows that are lent for the call. It returns the number of each row's
// partition, lent likewise. The context must last until Close.
func (r *Router) Write(ctx context.Context, columns []*column.Vector, rows int) (routes []int32, err error) {
	if err := r.route(deltaschema.Pick(columns, r.folder.Partitions), rows); err != nil {
		return nil, err
	}
	data := deltaschema.Pick(columns, r.folder.Data)
	for _, p := range r.touched {
		if err := r.deliver(ctx, p, data, rows); err != nil {
			return nil, err
		}
	}
	if r.waiting >= spillAtBytes {
		return r.routes, r.spillAll()
	}
	return r.routes, nil
}

func (r *Router) route(values []*column.Vector, rows int) error {
	r.routes = append(r.routes[:0], make([]int32, rows)...)
	r.touched = r.touched[:0]
	if len(values) == 0 {
		rows = min(rows, 1) // The first speaks for all.
	}
	r.keys.Encode(values, rows)
	for row := range int32(rows) {
		id := r.known.Intern(r.keys.At(row), r.keys.Hashes[row])
		if int(id) == len(r.partitions) {
			if err := r.addPartition(values, int(row)); err != nil {
				return err
			}
		}
		p := r.partitions[id]
		if len(p.rows) == 0 {
			r.touched = append(r.touched, p)
		}
		p.rows, r.routes[row] = append(p.rows, row), id
	}
	return nil
}

func (r *Router) addPartition(columns []*column.Vector, row int) error {
	values := txlog.PartitionValues{}
	for i, place := range r.folder.Partitions {
		text := deltaschema.PartitionValue(columns[i], row)
		name := schema.QuoteName(r.folder.Fields[place].Name)
		if !utf8.ValidString(text) {
			return failure.Permanentf("the partition column %s holds %q, which is not UTF-8 text; "+
				"partition by hex() of it", name, text)
		}
		if columns[i].Type.Kind == schema.Binary && deltaschema.IsEscapedBytes(text) {
			return failure.Permanentf("the partition column %s holds %q, which would be read back as other bytes; "+
				"partition by hex() of it", name, text)
		}
		values[r.folder.Physical[place].Name] = text
	}
	// The number keeps apart partitions whose folders differ only in case, or were cut to the same name.
	stem := fmt.Sprintf("%s-%d", r.stem, len(r.partitions))
	r.partitions = append(r.partitions,
		&partition{writer: r.folder.NewWriter(r.format, stem, values), open: len(values) == 0})
	return nil
}

func (r *Router) deliver(ctx context.Context, p *partition, data []*column.Vector, rows int) error {
	picked := p.rows
	p.rows = p.rows[:0]
	if len(r.partitions) > orderlyPartitions {
		p.rows = nil // Or each of thousands would keep room for a whole chunk.
	}
	if p.open {
		if len(r.touched) > 1 {
			column.ResetAll(r.gathered)
			appendRows(r.gathered, data, picked)
			data, rows = r.gathered, len(picked)
		}
		return p.writer.Write(ctx, data, rows)
	}
	r.waiting += p.held.add(r.fields, data, picked)
	size := column.SizeOf(p.held.waiting)
	if size < openAtBytes || r.openFiles == mostOpenFiles {
		return nil
	}
	p.open, r.openFiles, r.waiting = true, r.openFiles+1, r.waiting-size
	return r.drain(ctx, p)
}

func appendRows(to, from []*column.Vector, rows []int32) {
	for i, v := range to {
		v.AppendRows(from[i], rows)
	}
}

func (r *Router) spillAll() error {
	for _, p := range r.partitions {
		if err := p.held.spillTo(&r.spill, r.fields); err != nil {
			return err
		}
	}
	r.waiting = 0
	return nil
}

// drain writes all that a partition has put aside.
func (r *Router) drain(ctx context.Context, p *partition) error {
	return p.held.drain(&r.spill, r.fields, func(data []*column.Vector, rows int) error {
		return p.writer.Write(ctx, data, rows)
	})
}

// Close returns the files of each partition, by its number, with the rows in the order that they came.
func (r *Router) Close(ctx context.Context) ([][]*txlog.Add, error) {
	defer r.spill.close()
	files := make([][]*txlog.Add, len(r.partitions))
	// The uploads keep ctx: that of the group ends with it.
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(1)
	if len(r.partitions) > orderlyPartitions {
		group.SetLimit(finishers)
	}
	for i, p := range r.partitions {
		group.Go(func() (err error) {
			if err = failed.Err(); err == nil {
				err = r.drain(ctx, p)
			}
			if err == nil {
				files[i], err = p.writer.Close()
			}
			return err
		})
	}
	return files, group.Wait()
}

// Abort deletes what was written, also after Close.
func (r *Router) Abort(ctx context.Context) {
	r.spill.close()
	for _, p := range r.partitions {
		p.writer.Abort(ctx)
	}
}
