package parquetio

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// pageSizes is the part of a page's header by which the library allocates.
type pageSizes struct {
	Type       format.PageType `thrift:"1"`
	Unpacked   int32           `thrift:"2"`
	Stored     int32           `thrift:"3"`
	Data       valueCount      `thrift:"5"`
	Dictionary valueCount      `thrift:"7"`
	DataV2     struct {
		Values int32 `thrift:"1"`
		// The levels come first, and are never compressed.
		DefinitionBytes int32 `thrift:"5"`
		RepetitionBytes int32 `thrift:"6"`
		IsCompressed    *bool `thrift:"7"`
	} `thrift:"8"`
}

type valueCount struct {
	Values int32 `thrift:"1"`
}

// pageGuard reads each page's header ahead of the library, so that a damaged
// one is refused before it takes gigabytes. The footer says what is plausible.
type pageGuard struct {
	chunk *format.ColumnMetaData
	isLZ4 bool
	// next is the offset of the first header that has not been checked.
	next int64
}

// checkNext checks the headers up to that of the next data page.
func (g *pageGuard) checkNext(w *window) error {
	for g.next < w.end {
		var page pageSizes
		rest := io.NewSectionReader(w, g.next, w.end-g.next)
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(rest)).Decode(&page); err != nil {
			return err
		}
		// The decoder's own count leaves out what it skips.
		headerSize, _ := rest.Seek(0, io.SeekCurrent)
		g.next += headerSize + int64(page.Stored)
		// Some writers leave the dictionary out of the footer's total, so small pages are let pass.
		const smallPage = 16 << 20
		if page.Stored < 0 || g.next > w.end || int64(page.Unpacked) > max(g.chunk.TotalUncompressedSize, smallPage) ||
			int64(max(page.Data.Values, page.DataV2.Values)) > g.chunk.NumValues || page.Dictionary.Values > max(page.Unpacked, 8) {
			return errors.New("a page is larger than its column")
		}
		if g.isLZ4 {
			if err := checkLZ4(w, g.next, page); err != nil {
				return err
			}
		}
		if page.Type == format.DataPage || page.Type == format.DataPageV2 {
			break
		}
	}
	return nil
}

// checkLZ4 unpacks the page that ends at end. The library takes any error in
// LZ4 for a lack of room, and doubles its buffer until the memory is gone.
func checkLZ4(w *window, end int64, page pageSizes) error {
	var levels int32
	if v2 := page.DataV2; page.Type == format.DataPageV2 {
		if v2.IsCompressed != nil && !*v2.IsCompressed {
			return nil
		}
		levels = v2.DefinitionBytes + v2.RepetitionBytes
	}
	stored := make([]byte, page.Stored)
	if _, err := w.ReadAt(stored, end-int64(page.Stored)); err != nil {
		return err
	}
	_, err := lz4.UncompressBlock(stored[levels:], make([]byte, page.Unpacked))
	return err
}
