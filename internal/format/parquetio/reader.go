package parquetio

import (
	"cmp"
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// A chunk has at most chunkRows rows, and fewer if they would pass about chunkBytes.
const (
	chunkRows  = 8192
	chunkBytes = 4 << 20
)

// Chunk is some rows of a file. It is lent until the next one is read.
type Chunk struct {
	Columns []*column.Vector
	Rows    int
	// First is the position of the first row in the file.
	First int64
}

// Read yields all the file's rows, as ReadGroup does.
func (f *File) Read(wanted []schema.Field) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for group := range f.RowGroups() {
			for chunk, err := range f.ReadGroup(group, wanted) {
				if !yield(chunk, err) || err != nil {
					return
				}
			}
		}
	}
}

// ReadGroup yields the wanted columns of one row group. Columns and struct
// fields are matched by name; those that the file lacks are null. A stored
// type is converted to the wanted one if no value changes, and is otherwise a
// permanent error. Several groups may be read at once.
func (f *File) ReadGroup(group int, wanted []schema.Field) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		r := &groupReader{file: f}
		for earlier := range group {
			r.chunk.First += f.RowsIn(earlier)
		}
		err := r.guard(func() error { return r.open(group, wanted) })
		for left := f.RowsIn(group); left > 0 && err == nil; left -= int64(r.chunk.Rows) {
			err = r.guard(func() error { return r.read(int(min(left, r.rowsPerChunk))) })
			if err == nil && !yield(r.chunk, nil) {
				return
			}
			r.chunk.First += int64(r.chunk.Rows)
		}
		if err != nil {
			yield(Chunk{}, err)
		}
	}
}

type groupReader struct {
	file         *File
	columns      []*assembler
	leaves       []*leafReader
	rowsPerChunk int64
	chunk        Chunk
	// isInVariant is set while the fields of a variant are bound.
	isInVariant bool
}

func (r *groupReader) guard(do func() error) (err error) {
	defer func() {
		var sourceErr error
		for _, leaf := range r.leaves {
			sourceErr = cmp.Or(sourceErr, leaf.pages.window.err)
		}
		err = explain(err, recover(), sourceErr)
	}()
	return do()
}

func (r *groupReader) open(group int, wanted []schema.Field) error {
	for _, field := range wanted {
		a, err := r.bind(r.file.root.child(field), field.Type, schema.QuoteName(field.Name))
		if err != nil {
			return err
		}
		r.columns = append(r.columns, a)
	}
	r.chunk.Columns = column.NewAll(wanted)
	size := int64(1)
	for _, leaf := range r.leaves {
		chunk := &r.file.footer.RowGroups[group].Columns[leaf.node.leaf].MetaData
		size += max(chunk.TotalUncompressedSize, 0)
		leaf.pages = newPageReader(r.file, chunk, leaf.node)
	}
	r.rowsPerChunk = max(1, min(chunkRows, int64(float64(r.file.RowsIn(group))*chunkBytes/float64(size))))
	return nil
}

func (r *groupReader) read(rows int) error {
	for _, leaf := range r.leaves {
		if err := leaf.take(rows); err != nil {
			return err
		}
	}
	r.chunk.Rows = rows
	for i, a := range r.columns {
		r.chunk.Columns[i].Reset()
		a.assemble(r.chunk.Columns[i], rows)
	}
	return nil
}

// assembler rebuilds a vector from levels and values. A nil one gives nulls.
type assembler struct {
	node     *node
	children []*assembler
	// leaf is any leaf at or below the node. All agree on the node's own rows.
	leaf *leafReader
	// variant, if set, does all the work.
	variant *variantReader
}

func (r *groupReader) bind(n *node, wanted schema.Type, name string) (*assembler, error) {
	if n == nil {
		return nil, nil
	}
	stored, known := leafTypeOf(n.element)
	if r.isInVariant && wanted.Kind == schema.Long {
		stored = leafType{Type: wanted}
	}
	a := &assembler{node: n}
	switch {
	case n.kind == schema.Struct && wanted.Kind == schema.Variant:
		return r.bindVariant(n, name)
	case n.kind == schema.Null && known && stored.Kind == schema.Null:
		return nil, nil
	case n.kind == schema.Null && known && canRead(stored.Type, wanted):
		stored.legacyZone = r.file.legacyZone(n.element, stored.Kind)
		if stored.form == uuidForm && wanted.Kind == schema.String {
			stored.Kind = schema.String
		}
		a.leaf = &leafReader{node: n, stored: stored, values: column.New(wanted), scratch: column.New(stored.Type)}
		r.leaves = append(r.leaves, a.leaf)
		return a, nil
	case n.kind == schema.Null || n.kind != wanted.Kind:
		actual, err := n.sparkType()
		if err != nil {
			return nil, err
		}
		return nil, failure.Permanentf("column %s is %s in the file, which cannot be read as %s", name, actual, wanted)
	}
	first := len(r.leaves)
	for i, field := range wanted.Fields {
		part := n.child(field)
		if n.kind != schema.Struct {
			part = n.children[i]
		}
		child, err := r.bind(part, field.Type, name+"."+schema.QuoteName(field.Name))
		if err != nil {
			return nil, err
		}
		a.children = append(a.children, child)
	}
	if len(r.leaves) == first {
		// No wanted leaf is in the file, but any other tells which rows are null.
		for n.kind != schema.Null {
			n = n.children[0]
		}
		r.leaves = append(r.leaves, &leafReader{node: n})
	}
	a.leaf = r.leaves[first]
	return a, nil
}

// assemble fills the empty vector v with the run's rows, of which there are n.
func (a *assembler) assemble(v *column.Vector, n int) {
	switch {
	case a == nil:
		v.AppendNulls(n)
		return
	case a.variant != nil:
		a.variant.assemble(v, n)
		return
	case a.node.kind == schema.Null:
		a.spread(v, n)
		return
	}
	def, rep, inner := a.leaf.def, a.leaf.rep, n
	isList := a.node.kind != schema.Struct
	var element levels
	if isList {
		element, inner = a.node.children[0].slot, 0
		v.Offsets = v.Offsets[:0]
	}
	for i, level := range def {
		if a.node.slot.admit(level, rep[i]) {
			if isList {
				v.Offsets = append(v.Offsets, int32(inner))
			}
			if level < a.node.def {
				v.Nulls = append(append(v.Nulls, make([]bool, v.Len-len(v.Nulls))...), true)
			}
			v.Len++
		}
		if isList && element.admit(level, rep[i]) {
			inner++
		}
	}
	if isList {
		v.Offsets = append(v.Offsets, int32(inner))
	}
	mustHave(v, n)
	for i, child := range a.children {
		child.assemble(v.Children[i], inner)
	}
	if a.node.kind == schema.Map && slices.Contains(v.Children[0].Nulls, true) {
		panic("a key of a map is null")
	}
}

// spread puts a leaf's values among its nulls, a run at a time.
func (a *assembler) spread(v *column.Vector, n int) {
	def, values := a.leaf.def, a.leaf.values
	if values.Len == n {
		*v, *values = *values, *v
		return
	}
	for start, taken := 0, 0; start < len(def); {
		end := start + 1
		for end < len(def) && def[end] == def[start] {
			end++
		}
		if def[start] == a.node.def {
			v.AppendRange(values, taken, taken+end-start)
			taken += end - start
		} else if def[start] >= a.node.slot.def {
			v.AppendNulls(end - start)
		}
		start = end
	}
	mustHave(v, n)
}

// mustHave stops the read of a file whose columns disagree. The guard reports it.
func mustHave(v *column.Vector, n int) {
	if v.Len != n {
		panic("its columns differ in length")
	}
}
