package table

import (
	"context"
	"slices"
	"sort"
	"sync"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/keyindex"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// keySet is the rowSet of some keys.
type keySet struct {
	// indexes are the places of fields among the table's columns.
	indexes []int
	fields  []schema.Field
	keys    keytable.Table
	// written counts the keys of a batch's own rows, which have the first ids.
	written int
	parts   []*keyPart
	sieve   sieve

	// index may be nil. digests gives the keys in its form.
	index   *keyindex.Cache
	digests func() []keyindex.Digest

	// These serve until the set is sealed.
	encoded keytable.Keys
	mixed   []uint64
}

// newKeySet returns an empty set. Add the keys, and then seal it.
func (w *Writer) newKeySet(to target) *keySet {
	set := &keySet{indexes: to.key, fields: to.keyFields(), index: w.indexFor(to)}
	for i, v := range column.NewAll(set.fields) {
		set.addParts(to.folder.Layout, v, []int{i}, []int{to.key[i]})
	}
	return set
}

// replacedKeys collects the keys whose rows a batch takes out of the table.
func (w *Writer) replacedKeys(ctx context.Context, to target, batch staged) (*keySet, error) {
	set := w.newKeySet(to)
	if batch.Mode == Merge {
		for chunk, err := range to.folder.Read(ctx, set.fields, batch.Files...) {
			if err != nil {
				return nil, err
			}
			set.add(chunk.Columns, chunk.Rows)
		}
	}
	set.written = set.keys.Len()
	if batch.Deleted != nil {
		if err := batch.Deleted.addTo(ctx, to, set); err != nil {
			return nil, err
		}
	}
	set.seal()
	return set, nil
}

func (s *keySet) add(key []*column.Vector, rows int) {
	s.encoded.Encode(key, rows)
	for row, hash := range s.encoded.Hashes {
		s.keys.Intern(s.encoded.At(int32(row)), hash)
	}
	s.mixed = append(s.mixed, make([]uint64, rows)...)
	mix(s.mixed[len(s.mixed)-rows:], key)
	for _, part := range s.parts {
		part.observe(key)
	}
}

func (s *keySet) seal() {
	for _, part := range s.parts {
		part.sort()
	}
	s.sieve, s.mixed = newSieve(s.mixed), nil
	s.digests = sync.OnceValue(func() []keyindex.Digest {
		digests := make([]keyindex.Digest, s.keys.Len())
		for id := range digests {
			digests[id] = s.index.Digest(s.keys.Key(int32(id)))
		}
		return digests
	})
}

// idOf returns the id of a row's key, or -1. It encodes the key in scratch.
func (s *keySet) idOf(key []*column.Vector, row int, scratch *[]byte) int {
	*scratch = column.AppendRowKey((*scratch)[:0], key, row)
	return int(s.keys.Find(*scratch, keytable.Hash(*scratch)))
}

// writtenID is idOf among the keys of a batch's own rows.
func (s *keySet) writtenID(key []*column.Vector, row int, scratch *[]byte) int {
	if id := s.idOf(key, row, scratch); id < s.written {
		return id
	}
	return -1
}

func (s *keySet) addParts(layout *deltaschema.Layout, v *column.Vector, inKey, inTable []int) {
	switch v.Layout {
	case column.StructLayout:
		for i, child := range v.Children {
			s.addParts(layout, child, append(slices.Clip(inKey), i), append(slices.Clip(inTable), i))
		}
	case column.ListLayout:
	default:
		s.parts = append(s.parts, &keyPart{path: inKey, extentOf: layout.ExtentOf(inTable), values: v})
	}
}

func (s *keySet) mayMatch(file *txlog.Add) bool {
	return s.keys.Len() > 0 && !slices.ContainsFunc(s.parts, func(part *keyPart) bool { return !part.mayMatch(file) })
}

// mostValues is how many values of one part of a key are remembered. Past that, only their range is.
const mostValues = 4096

// keyPart holds the values of one plain column or field of the keys, by which files are ruled out.
type keyPart struct {
	path     []int
	extentOf deltaschema.ExtentFunc
	hasNull  bool
	distinct keytable.Table
	values   *column.Vector
	// isRange is set once values holds only the least and the greatest.
	isRange bool
}

func (p *keyPart) observe(columns []*column.Vector) {
	v := &column.Vector{Children: columns}
	for _, index := range p.path {
		v = v.Children[index]
	}
	var key []byte
	for row := range v.Len {
		switch {
		case v.IsNull(row):
			p.hasNull = true
		case p.isRange:
			if column.Compare(v, row, p.values, 0) < 0 || column.Compare(v, row, p.values, 1) > 0 {
				p.values.AppendRow(v, row)
			}
		default:
			key = v.AppendKey(key[:0], row)
			if int(p.distinct.Intern(key, keytable.Hash(key))) == p.values.Len {
				p.values.AppendRow(v, row)
			}
		}
	}
	p.isRange = p.isRange || p.values.Len > mostValues
	if p.isRange {
		rows := p.rows()
		p.keep([]int32{slices.MinFunc(rows, p.compare), slices.MaxFunc(rows, p.compare)})
	}
}

func (p *keyPart) rows() []int32 {
	rows := make([]int32, p.values.Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (p *keyPart) compare(a, b int32) int { return column.Compare(p.values, int(a), p.values, int(b)) }

func (p *keyPart) keep(rows []int32) {
	kept := column.New(p.values.Type)
	kept.AppendRows(p.values, rows)
	p.values = kept
}

func (p *keyPart) sort() { p.keep(slices.SortedFunc(slices.Values(p.rows()), p.compare)) }

func (p *keyPart) mayMatch(file *txlog.Add) bool {
	e := p.extentOf(file.PartitionValues, file.Stats)
	if p.hasNull && e.MayHaveNull {
		return true
	}
	if p.isRange {
		return e.Overlaps(p.values, 0, 1)
	}
	first := sort.Search(p.values.Len, func(i int) bool {
		return e.Low == nil || column.Compare(p.values, i, e.Low, 0) >= 0
	})
	return first < p.values.Len && e.Overlaps(p.values, first, first)
}
