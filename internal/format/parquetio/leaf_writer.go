package parquetio

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// pageBytes is the size, before compression, at which a page is closed.
const pageBytes = 256 << 10

// leafWriter writes one Parquet column.
type leafWriter struct {
	route
	element format.SchemaElement
	codec   compress.Codec

	// leafMemory is borrowed until the file is closed.
	*leafMemory

	// The open column chunk.
	chunk  format.ColumnMetaData
	pages  [][]byte
	bounds Stats
	// useDictionary stays set while values repeat enough. usedDictionary says that a closed page needs it.
	useDictionary, usedDictionary bool

	// reports is set on the leaf whose total speaks for its column in Writer.Stats.
	reports bool
	total   Stats

	entries, spare entries
	gathered       *column.Vector
	// part is nil unless the leaf is half of a variant.
	part *column.Vector
}

// leafMemory serves one file after another, since growing it anew would be most of a job's garbage.
type leafMemory struct {
	// The open page: its levels, and its values either plain or as indexes into the dictionary.
	def, rep   []byte
	plain      []byte
	indexes    []int32
	dictionary dictionary
}

// spareMemory holds that of columns which are not strings, and of those which are.
var spareMemory = map[bool]*sync.Pool{false: {New: newLeafMemory}, true: {New: newLeafMemory}}

func newLeafMemory() any { return new(leafMemory) }

// release is for after the last chunk.
func (l *leafWriter) release() {
	spareMemory[l.element.Type.V == format.ByteArray].Put(l.leafMemory)
	l.leafMemory = new(leafMemory)
}

func newLeafWriter(r route, t schema.Type, element format.SchemaElement, reports bool) *leafWriter {
	return &leafWriter{
		route: r, element: element, reports: reports, total: Stats{Path: r.outside},
		gathered: column.New(t), useDictionary: element.Type.V == format.ByteArray,
		leafMemory: spareMemory[element.Type.V == format.ByteArray].Get().(*leafMemory),
	}
}

func (l *leafWriter) pageSize() int { return len(l.plain) + 2*len(l.indexes) + len(l.def)/4 }

func (l *leafWriter) buffered() int64 {
	return l.chunk.TotalCompressedSize + int64(l.pageSize()+len(l.dictionary.plain))
}

func (l *leafWriter) write(vectors []*column.Vector, start, end int) error {
	for ; start < end; start += sliceRows {
		values, from, to := l.shred(vectors, start, min(end, start+sliceRows))
		if l.part != nil {
			values, from, to = l.partOf(values, from, to), 0, to-from
		}
		if from < to {
			// One such string makes other engines refuse the whole table.
			if !values.IsValidText(from, to) {
				return failure.Permanentf("column %s holds a STRING that is not UTF-8; cast it to BINARY, "+
					"or leave such rows out with is_valid_utf8", schema.QuoteName(l.path[0]))
			}
			l.addValues(values, from, to)
		}
		if l.pageSize() >= pageBytes {
			if err := l.flushPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *leafWriter) addValues(v *column.Vector, from, to int) {
	if !l.useDictionary {
		l.bounds.observe(v, from, to)
		l.plain = appendPlain(l.plain, &l.element, v, from, to)
		return
	}
	known := l.dictionary.len()
	l.indexes = l.dictionary.encode(l.indexes, v, from, to)
	if l.dictionary.len() > known {
		l.bounds.observe(v, from, to)
	}
	if !l.dictionary.paysOff() {
		l.plain = l.dictionary.decode(l.plain, l.indexes)
		l.indexes, l.useDictionary = l.indexes[:0], false
		if !l.usedDictionary {
			l.dictionary.reset()
		}
	}
}

// appendPlain appends values in the PLAIN encoding, except that a boolean takes a byte until its page is closed.
func appendPlain(dst []byte, element *format.SchemaElement, v *column.Vector, from, to int) []byte {
	le := binary.LittleEndian
	if v.Layout == column.DecimalLayout {
		return appendDecimals(dst, element, v, from, to)
	}
	switch element.Type.V {
	case format.Boolean:
		for _, value := range v.Ints[from:to] {
			dst = append(dst, byte(value))
		}
	case format.Int32:
		for _, value := range v.Ints[from:to] {
			dst = le.AppendUint32(dst, uint32(value))
		}
	case format.Int64:
		dst = append(withRoom(dst, 8*(to-from)), arrow.GetBytes(v.Ints[from:to])...)
	case format.Float:
		for _, value := range v.Floats[from:to] {
			dst = le.AppendUint32(dst, math.Float32bits(float32(value)))
		}
	case format.Double:
		dst = append(withRoom(dst, 8*(to-from)), arrow.GetBytes(v.Floats[from:to])...)
	default:
		dst = withRoom(dst, int(v.Offsets[to]-v.Offsets[from])+4*(to-from))
		for row := from; row < to; row++ {
			value := v.BytesAt(row)
			dst = append(le.AppendUint32(dst, uint32(len(value))), value...)
		}
	}
	return dst
}

func appendDecimals(dst []byte, element *format.SchemaElement, v *column.Vector, from, to int) []byte {
	var wide [16]byte
	for _, value := range v.Decimals[from:to] {
		switch element.Type.V {
		case format.Int32:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(value.LowBits()))
		case format.Int64:
			dst = binary.LittleEndian.AppendUint64(dst, value.LowBits())
		default:
			binary.BigEndian.PutUint64(wide[:], uint64(value.HighBits()))
			binary.BigEndian.PutUint64(wide[8:], value.LowBits())
			dst = append(dst, wide[16-element.TypeLength.V:]...)
		}
	}
	return dst
}

// pageScratch is shared by all columns, so that a wide table does not hold it for each.
type pageScratch struct {
	body, encoded, compressed []byte
	differences               differences
}

var scratches = sync.Pool{New: func() any { return new(pageScratch) }}

func (s *pageScratch) addLevels(levels []byte, highest byte) (err error) {
	if highest > 0 {
		encoding := rle.Encoding{BitWidth: bits.Len8(highest)}
		s.encoded, err = encoding.EncodeLevels(s.encoded, levels)
		s.body = append(binary.LittleEndian.AppendUint32(s.body, uint32(len(s.encoded))), s.encoded...)
	}
	return err
}

// addValues returns the encoding that it used.
func (s *pageScratch) addValues(l *leafWriter) (encoding format.Encoding, err error) {
	switch {
	case len(l.indexes) > 0:
		s.encoded, err = parquet.RLEDictionary.EncodeInt32(s.encoded, l.indexes)
		s.body = append(s.body, s.encoded...)
		return format.RLEDictionary, err
	case l.element.Type.V == format.Boolean:
		start := len(s.body)
		s.body = append(s.body, make([]byte, (len(l.plain)+7)/8)...)
		for i, value := range l.plain {
			s.body[start+i/8] |= value << (i % 8)
		}
	default:
		s.body, encoding, err = s.differences.appendTo(s.body, l.plain, l.element.Type.V)
		return encoding, err
	}
	return format.Plain, nil
}

func (l *leafWriter) flushPage() error {
	if len(l.def) == 0 {
		return nil
	}
	s := scratches.Get().(*pageScratch)
	defer scratches.Put(s)
	s.body = s.body[:0]
	if err := s.addLevels(l.rep, l.maxRep); err != nil {
		return err
	}
	if err := s.addLevels(l.def, l.maxDef); err != nil {
		return err
	}
	encoding, err := s.addValues(l)
	if err != nil {
		return err
	}
	header := format.DataPageHeader{
		NumValues: int32(len(l.def)), Encoding: encoding,
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(len(l.def) - bytes.Count(l.def, []byte{l.maxDef}))},
	}
	page, err := l.seal(s, s.body, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)})
	l.pages = append(l.pages, page...)
	l.usedDictionary = l.usedDictionary || encoding == format.RLEDictionary
	if !slices.Contains(l.chunk.Encoding, encoding) {
		l.chunk.Encoding = append(l.chunk.Encoding, encoding)
	}
	l.chunk.NumValues += int64(len(l.def))
	l.def, l.rep, l.plain, l.indexes = l.def[:0], l.rep[:0], l.plain[:0], l.indexes[:0]
	return err
}

// seal returns the pieces of a page with its header, compressed, and counts it into the chunk.
func (l *leafWriter) seal(s *pageScratch, body []byte, header format.PageHeader) (page [][]byte, err error) {
	s.compressed, err = l.codec.Encode(s.compressed, body)
	if err != nil {
		return nil, err
	}
	header.UncompressedPageSize = int32(len(body))
	header.CompressedPageSize = int32(len(s.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(s.compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	l.chunk.TotalUncompressedSize += int64(len(head) + len(body))
	l.chunk.TotalCompressedSize += int64(len(head) + len(s.compressed))
	return inBlocks(head, s.compressed), err
}

// Closed pages wait in blocks that serve again, since they would be most of a job's garbage.
const blockBytes = 32 << 10

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// inBlocks returns a copy of a page. What would leave most of a block empty gets memory of its own.
func inBlocks(head, body []byte) (pieces [][]byte) {
	for len(head)+len(body) > blockBytes/2 {
		block := spareBlocks.Get().(*[blockBytes]byte)[:0]
		block = append(block, head...)
		taken := min(len(body), blockBytes-len(block))
		pieces = append(pieces, append(block, body[:taken]...))
		head = nil
		body = body[taken:]
	}
	if len(head)+len(body) > 0 {
		pieces = append(pieces, slices.Concat(head, body))
	}
	return pieces
}

func recycle(piece []byte) {
	if cap(piece) == blockBytes {
		spareBlocks.Put((*[blockBytes]byte)(piece[:blockBytes]))
	}
}

// finishChunk returns the closed pages, which will be written at offset, and begins the next chunk.
func (l *leafWriter) finishChunk(offset int64) ([][]byte, format.ColumnMetaData, error) {
	pages := l.pages
	l.chunk.DataPageOffset, l.chunk.Encoding = offset, append(l.chunk.Encoding, format.RLE)
	if l.usedDictionary {
		s := scratches.Get().(*pageScratch)
		defer scratches.Put(s)
		dataBytes := l.chunk.TotalCompressedSize
		page, err := l.seal(s, l.dictionary.plain, format.PageHeader{
			Type: format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{
				NumValues: int32(l.dictionary.len()), Encoding: format.Plain,
			}),
		})
		if err != nil {
			return nil, l.chunk, err
		}
		pages = slices.Insert(pages, 0, page...)
		l.chunk.DictionaryPageOffset, l.chunk.DataPageOffset = offset, offset+l.chunk.TotalCompressedSize-dataBytes
		if !slices.Contains(l.chunk.Encoding, format.Plain) {
			l.chunk.Encoding = append(l.chunk.Encoding, format.Plain)
		}
	}
	chunk := l.chunk
	chunk.Type, chunk.PathInSchema, chunk.Codec = l.element.Type.V, l.path, l.codec.CompressionCodec()
	chunk.Statistics.MinValue, chunk.Statistics.MaxValue = l.bounds.footerBounds(&l.element)
	if l.maxRep == 0 && l.part == nil && l.bounds.Min != nil {
		l.total.include(l.bounds.Min, 0, l.bounds.Max, 0)
	}
	l.chunk, l.pages, l.bounds = format.ColumnMetaData{}, nil, Stats{}
	l.dictionary.reset()
	l.usedDictionary = false
	return pages, chunk, nil
}
