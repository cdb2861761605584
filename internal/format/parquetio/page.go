package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/report/failure"
)

// largestPage leaves a page's values room in a vector, whose offsets have 32 bits.
const largestPage = 1 << 30

// pageHeader is format.PageHeader without the statistics, by whose lengths the decoder would allocate.
type pageHeader struct {
	Type     format.PageType `thrift:"1"`
	Unpacked int32           `thrift:"2"`
	Stored   int32           `thrift:"3"`
	CRC      *int32          `thrift:"4"`
	Data     struct {
		Values      int32           `thrift:"1"`
		Encoding    format.Encoding `thrift:"2"`
		DefEncoding format.Encoding `thrift:"3"`
		RepEncoding format.Encoding `thrift:"4"`
	} `thrift:"5"`
	Dictionary struct {
		Values int32 `thrift:"1"`
	} `thrift:"7"`
	DataV2 struct {
		Values       int32           `thrift:"1"`
		Encoding     format.Encoding `thrift:"4"`
		DefBytes     int32           `thrift:"5"`
		RepBytes     int32           `thrift:"6"`
		IsCompressed *bool           `thrift:"7"`
	} `thrift:"8"`
}

// page is one page of a column chunk, unpacked. Its buffers serve the next.
type page struct {
	isDictionary bool
	// entries counts a data page's levels, or a dictionary's values.
	entries  int
	def, rep encodedLevels
	encoding format.Encoding
	values   []byte

	stored, unpacked []byte
	offsets          []uint32
	decoded          []byte
}

var pages = sync.Pool{New: func() any { return new(page) }}

type encodedLevels struct {
	encoding format.Encoding
	data     []byte
}

// pageReader reads the pages of one column chunk. It refuses a damaged header before that can take
// gigabytes, by what the footer says is plausible.
type pageReader struct {
	window window
	chunk  *chunkMetaData
	// highest holds the column's highest levels.
	highest levels
	// next is the offset of the next header, and entries counts those of the data pages before it.
	next, entries int64
}

func newPageReader(f *File, chunk *chunkMetaData, leaf *node) pageReader {
	// Early writers left the dictionary's header out of the chunk's size.
	const dictionaryHeader = 100
	r := pageReader{window: f.tail, chunk: chunk, highest: levels{leaf.def, leaf.slot.rep}, next: chunk.DataPageOffset}
	offset := chunk.DictionaryPageOffset
	if offset > 0 && (offset < r.next || r.next == 0) {
		r.next = offset
	}
	r.window.borrowed = true
	r.window.end = min(r.window.end, r.next+chunk.TotalCompressedSize+dictionaryHeader)
	return r
}

// read fills p with the next dictionary or data page. After the last it returns io.EOF.
func (r *pageReader) read(p *page) error {
	for r.entries < r.chunk.NumValues {
		header, err := r.readStored(p)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		p.isDictionary = header.Type == format.DictionaryPage
		switch header.Type {
		case format.DictionaryPage:
			p.entries, p.encoding = int(header.Dictionary.Values), format.Plain
			return r.unpack(p, p.stored, header.Unpacked)
		case format.DataPage:
			r.entries += int64(header.Data.Values)
			return r.openV1(p, header)
		case format.DataPageV2:
			r.entries += int64(header.DataV2.Values)
			return r.openV2(p, header)
		default: // Readers are to pass over other pages.
		}
	}
	return io.EOF
}

// readHeader moves past the next page, and returns its header.
func (r *pageReader) readHeader() (*pageHeader, error) {
	header := new(pageHeader)
	rest := io.NewSectionReader(&r.window, r.next, r.window.end-r.next)
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(rest)).Decode(header); err != nil {
		return nil, err
	}
	// The decoder's own count leaves out what it skips.
	headerSize, _ := rest.Seek(0, io.SeekCurrent)
	r.next += headerSize + int64(header.Stored)
	if !r.isPlausible(header) {
		return nil, errors.New("a page is larger than its column")
	}
	return header, nil
}

func (r *pageReader) readStored(p *page) (*pageHeader, error) {
	header, err := r.readHeader()
	if err != nil {
		return nil, err
	}
	start := r.next - int64(header.Stored)
	if header.Unpacked > largestPage {
		return nil, failure.Permanentf("a page holds over 1 GB; write the file with smaller pages")
	}
	p.stored = slices.Grow(p.stored[:0], int(header.Stored))[:header.Stored]
	if _, err := r.window.ReadAt(p.stored, start); err != nil {
		return nil, err
	}
	if header.CRC != nil && *header.CRC != 0 && uint32(*header.CRC) != crc32.ChecksumIEEE(p.stored) {
		return nil, errors.New("a page fails its checksum")
	}
	return header, nil
}

func (r *pageReader) isPlausible(h *pageHeader) bool {
	// Some writers leave the dictionary out of the footer's total, so small pages are let pass.
	const smallPage = 16 << 20
	return min(h.Stored, h.Unpacked, h.Data.Values, h.DataV2.Values, h.Dictionary.Values) >= 0 &&
		r.next <= r.window.end &&
		int64(h.Unpacked) <= max(r.chunk.TotalUncompressedSize, smallPage) &&
		int64(max(h.Data.Values, h.DataV2.Values)) <= r.chunk.NumValues &&
		h.Dictionary.Values <= max(h.Unpacked, 8)
}

// unpack sets the page's values from stored bytes that stand for size.
func (r *pageReader) unpack(p *page, stored []byte, size int32) (err error) {
	if r.chunk.Codec == format.Uncompressed || len(stored) == 0 {
		p.values = stored
		return nil
	}
	room := slices.Grow(p.unpacked[:0], int(size))[:size]
	p.unpacked, err = decompress(r.chunk.Codec, room, stored)
	p.values = p.unpacked
	return err
}

// openV1 opens a page whose levels are compressed with its values.
func (r *pageReader) openV1(p *page, header *pageHeader) error {
	p.entries, p.encoding = int(header.Data.Values), header.Data.Encoding
	if err := r.unpack(p, p.stored, header.Unpacked); err != nil {
		return err
	}
	var err error
	p.rep, err = p.cutLevels(header.Data.RepEncoding, r.highest.rep)
	if err != nil {
		return err
	}
	p.def, err = p.cutLevels(header.Data.DefEncoding, r.highest.def)
	return err
}

// cutLevels takes levels off the front of the page's values.
func (p *page) cutLevels(as format.Encoding, highest byte) (encodedLevels, error) {
	const lengthSize = 4
	start, end := 0, (p.entries*bits.Len8(highest)+7)/8
	if highest > 0 && as == format.RLE && len(p.values) >= lengthSize {
		start, end = lengthSize, lengthSize+int(binary.LittleEndian.Uint32(p.values))
	}
	if end > len(p.values) {
		return encodedLevels{}, io.ErrUnexpectedEOF
	}
	cut := encodedLevels{as, p.values[start:end]}
	p.values = p.values[end:]
	return cut, nil
}

// openV2 opens a page whose levels come first, and are never compressed.
func (r *pageReader) openV2(p *page, header *pageHeader) error {
	v2 := header.DataV2
	size := v2.RepBytes + v2.DefBytes
	if min(v2.RepBytes, v2.DefBytes, size) < 0 || size > min(header.Stored, header.Unpacked) {
		return io.ErrUnexpectedEOF
	}
	p.entries, p.encoding = int(v2.Values), v2.Encoding
	p.rep = encodedLevels{format.RLE, p.stored[:v2.RepBytes]}
	p.def = encodedLevels{format.RLE, p.stored[v2.RepBytes:size]}
	if v2.IsCompressed != nil && !*v2.IsCompressed {
		p.values = p.stored[size:]
		return nil
	}
	return r.unpack(p, p.stored[size:], header.Unpacked-size)
}

// decode returns count levels, in dst if that has room.
func (l encodedLevels) decode(dst []byte, count int, highest byte) ([]byte, error) {
	if highest == 0 || count == 0 {
		return appendRepeated(dst[:0], 0, count), nil
	}
	var codec encoding.Encoding = &rle.Encoding{BitWidth: bits.Len8(highest)}
	if l.encoding == format.BitPacked {
		codec = &bitpacked.Encoding{BitWidth: bits.Len8(highest)}
	}
	dst, err := codec.DecodeLevels(dst, l.data)
	if err != nil {
		return nil, err
	}
	if len(dst) < count {
		return nil, fmt.Errorf("a page has %d of its %d levels", len(dst), count)
	}
	return dst[:count], nil
}

func (p *page) usesDictionary() bool {
	//nolint:staticcheck // Older writers use the deprecated name.
	return p.encoding == format.RLEDictionary || p.encoding == format.PlainDictionary
}

// decodeIndexes returns the dictionary's entry for each of count values, in dst if that has room.
func (p *page) decodeIndexes(dst []int32, count int) ([]int32, error) {
	dst, err := parquet.RLEDictionary.DecodeInt32(dst, p.values)
	// Some writers leave out a last run of zeros.
	return append(dst, make([]int32, max(count-len(dst), 0))...)[:count], err
}

var physicalCodecs = map[format.Type]parquet.Type{
	format.Boolean: parquet.BooleanType, format.Int32: parquet.Int32Type, format.Int64: parquet.Int64Type,
	format.Int96: parquet.Int96Type, format.Float: parquet.FloatType, format.Double: parquet.DoubleType,
	format.ByteArray: parquet.ByteArrayType,
}

// decodeValues returns the page's values, of which there must be count. They are lent with the page.
func (p *page) decodeValues(element *format.SchemaElement, count int) (encoding.Values, error) {
	physical := physicalCodecs[element.Type.V]
	codec := parquet.LookupEncoding(p.encoding)
	if element.Type.V == format.FixedLenByteArray {
		physical = parquet.FixedLenByteArrayType(int(element.TypeLength.V))
	}
	room := p.values
	if !codec.CanDecodeInPlace() {
		p.decoded = slices.Grow(p.decoded[:0], physical.EstimateDecodeSize(count, p.values, codec))
		room = p.decoded
	}
	if element.Type.V == format.ByteArray {
		p.offsets = slices.Grow(p.offsets[:0], count+1)
	}
	values, err := physical.Decode(physical.NewValues(room, p.offsets), p.values, codec)
	if err != nil {
		return values, err
	}
	data, offsets := values.Data()
	isWhole := len(offsets) > count
	if element.Type.V != format.ByteArray {
		isWhole = len(data) >= physical.EstimateSize(count)
	}
	if !isWhole {
		return values, fmt.Errorf("a page has fewer than its %d values", count)
	}
	return values, nil
}
