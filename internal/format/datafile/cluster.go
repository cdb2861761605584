package datafile

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

const (
	// A cell is sorted in memory. It is planned to hold cellBytes of Parquet, and sorted in pieces past sortBytes.
	cellBytes, sortBytes = 8 << 20, 48 << 20
	// samplesPerCell makes cells equal to within a tenth or so.
	samplesPerCell = 200
)

// clusterer sorts more rows than fit in memory: it deals them to cells, and then sorts each cell alone.
type clusterer struct {
	folder *Folder
	order  *Order
	cells  *cells
	held   []heldRows
	// waiting is the size of the rows that are held in memory.
	waiting int
	spill   spill
}

// Cluster is Rewrite into files that each hold their own range of an order, and are sorted within it.
func (f *Folder) Cluster(
	ctx context.Context, format Format, stem string, files []*txlog.Add, order *Order,
) (written []*txlog.Add, err error) {
	view := *f.keepingRowIDs(files)
	view.indexed = -1
	c := &clusterer{folder: &view, order: order}
	defer c.spill.close()
	if err := c.plan(ctx, files, format.Target()); err != nil {
		return nil, err
	}
	if err := c.deal(ctx, files); err != nil {
		return nil, err
	}
	// The plan gives each file its size, so that none is cut a few rows short of its range.
	format.TargetSize = 2 * format.Target()
	for first, end := 0, 0; first < len(c.held); first = end {
		end, _ = slices.BinarySearch(c.cells.files, c.cells.files[first]+1)
		writer := c.folder.NewWriter(format, fmt.Sprintf("%s-%06d", stem, first), files[0].PartitionValues)
		finished, err := c.writeCells(ctx, writer, c.held[first:end])
		if err != nil {
			writer.Abort(ctx)
			f.Discard(ctx, written)
			return nil, err
		}
		written = append(written, finished...)
	}
	tags := map[string]string{clusteredByTag: order.tag, cubeTag: uuid.NewString()}
	for _, file := range written {
		file.Tags = tags
	}
	dateLike(written, files)
	return written, nil
}

// plan cuts the cells by a sample of the files' rows.
func (c *clusterer) plan(ctx context.Context, files []*txlog.Add, target int64) error {
	var size, rows int64
	for file, err := range c.folder.OpenEach(ctx, files) {
		if err != nil {
			return err
		}
		live := file.Rows() - int64(file.deleted.GetCardinality())
		size += int64(float64(file.parquet.DataSize()) * float64(live) / float64(max(file.Rows(), 1)))
		rows += live
	}
	count := max((size+target-1)/target, 1)
	cellsPerFile := size/count/cellBytes + 1
	sample, err := c.sample(ctx, files, float64(count*cellsPerFile*samplesPerCell)/float64(max(rows, 1)))
	if err != nil {
		return err
	}
	c.cells = newCells(sample, int(count), int(cellsPerFile))
	c.held = make([]heldRows, len(c.cells.files))
	return nil
}

func (c *clusterer) sample(ctx context.Context, files []*txlog.Add, share float64) ([]*column.Vector, error) {
	var wanted []schema.Field
	for _, path := range c.order.paths {
		wanted = append(wanted, c.folder.Fields[path[0]])
	}
	sample := c.order.of(column.NewAll(c.folder.Fields))
	columns := make([]*column.Vector, len(c.folder.Fields))
	random := rand.New(rand.NewPCG(1, 1))
	var picked []int32
	for chunk, err := range c.folder.Read(ctx, wanted, files...) {
		if err != nil {
			return nil, err
		}
		picked = picked[:0]
		for row := range int32(chunk.Rows) {
			if random.Float64() < share {
				picked = append(picked, row)
			}
		}
		for i, path := range c.order.paths {
			columns[path[0]] = chunk.Columns[i]
		}
		appendRows(sample, c.order.of(columns), picked)
	}
	return sample, nil
}

func (c *clusterer) deal(ctx context.Context, files []*txlog.Add) error {
	fields := c.folder.dataFields()
	picked := make([][]int32, len(c.held))
	var touched []int
	for chunk, err := range c.folder.Read(ctx, c.folder.Fields, files...) {
		if err != nil {
			return err
		}
		values := c.order.of(chunk.Columns)
		data := deltaschema.Pick(chunk.Columns, c.folder.Data)
		touched = touched[:0]
		for row := range chunk.Rows {
			cell := c.cells.cellOf(values, row)
			if len(picked[cell]) == 0 {
				touched = append(touched, cell)
			}
			picked[cell] = append(picked[cell], int32(row))
		}
		for _, cell := range touched {
			c.waiting += c.held[cell].add(fields, data, picked[cell])
			picked[cell] = picked[cell][:0]
		}
		if c.waiting < spillAtBytes {
			continue
		}
		for cell := range c.held {
			if err := c.held[cell].spillTo(&c.spill, fields); err != nil {
				return err
			}
		}
		c.waiting = 0
	}
	return nil
}

func (c *clusterer) writeCells(ctx context.Context, writer *Writer, cells []heldRows) ([]*txlog.Add, error) {
	fields := c.folder.dataFields()
	gathered := column.NewAll(fields)
	for i := range cells {
		err := cells[i].drain(&c.spill, fields, func(data []*column.Vector, rows int) error {
			for i, v := range gathered {
				v.AppendRange(data[i], 0, rows)
			}
			if column.SizeOf(gathered) < sortBytes {
				return nil
			}
			return c.writeSorted(ctx, writer, gathered)
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if err := c.writeSorted(ctx, writer, gathered); err != nil {
			return nil, err
		}
	}
	return writer.Close()
}

// writeSorted empties data.
func (c *clusterer) writeSorted(ctx context.Context, writer *Writer, data []*column.Vector) error {
	const chunkRows = 16 << 10
	defer column.ResetAll(data)
	columns := make([]*column.Vector, len(c.folder.Fields))
	for i, place := range c.folder.Data {
		columns[place] = data[i]
	}
	values := c.order.of(columns)
	rows := make([]int32, data[0].Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	slices.SortFunc(rows, func(a, b int32) int {
		return cmp.Or(compareFrom(0, values, int(a), values, int(b)), cmp.Compare(a, b))
	})
	sorted := column.NewAll(c.folder.dataFields())
	for some := range slices.Chunk(rows, chunkRows) {
		column.ResetAll(sorted)
		appendRows(sorted, data, some)
		if err := writer.Write(ctx, sorted, len(some)); err != nil {
			return err
		}
	}
	return nil
}
