package parquetio

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// leafReader cuts one column chunk into runs of whole rows.
type leafReader struct {
	node   *node
	stored leafType
	window window
	guard  pageGuard
	pages  *parquet.FilePages

	// What is left of the current page. Its values are the rows of decoded from
	// next on, or the rows of dictionary that indexes name.
	page                parquet.Page
	pageDef, pageRep    []byte
	decoded, dictionary *column.Vector
	indexes             []int32
	next                int
	scratch             *column.Vector
	zeros               []byte

	// The run: an entry for each level, and the values that are not null. values is nil if only levels are wanted.
	def, rep []byte
	values   *column.Vector
}

// take reads the next rows into the run.
func (l *leafReader) take(rows int) error {
	l.def, l.rep = l.def[:0], l.rep[:0]
	if l.values != nil {
		l.values.Reset()
	}
	// A repeated column's last row may go on in the next page.
	for repeated := l.node.slot.rep > 0; rows > 0 || repeated; {
		if len(l.pageDef) == 0 {
			if err := l.turnPage(); errors.Is(err, io.EOF) && rows == 0 {
				return nil
			} else if err != nil {
				return err
			}
			continue
		}
		count, begun := min(rows, len(l.pageDef)), min(rows, len(l.pageDef))
		if repeated {
			count, begun = entriesOf(l.pageRep, rows)
		}
		if count == 0 {
			return nil
		}
		if err := l.move(count); err != nil {
			return err
		}
		rows -= begun
	}
	return nil
}

// entriesOf counts the entries before the start of row number rows, and the rows that begin among them.
func entriesOf(rep []byte, rows int) (count, begun int) {
	for i, level := range rep {
		if level == 0 {
			if begun == rows {
				return i, begun
			}
			begun++
		}
	}
	return len(rep), begun
}

// move shifts entries from the page to the run.
func (l *leafReader) move(count int) error {
	present := bytes.Count(l.pageDef[:count], []byte{l.node.def})
	l.def, l.pageDef = append(l.def, l.pageDef[:count]...), l.pageDef[count:]
	l.rep, l.pageRep = append(l.rep, l.pageRep[:count]...), l.pageRep[count:]
	switch {
	case l.values == nil || present == 0:
		return nil
	case l.indexes != nil:
		l.values.AppendRows(l.dictionary, l.indexes[l.next:l.next+present])
	default:
		l.values.AppendRange(l.decoded, l.next, l.next+present)
	}
	l.next += present
	if len(l.values.Bytes) > math.MaxInt32 {
		return failure.Permanentf("column %s holds over 2 GB in a few rows", schema.QuoteName(l.node.element.Name))
	}
	return nil
}

func (l *leafReader) turnPage() (err error) {
	if err := l.guard.checkNext(&l.window); err != nil {
		return err
	}
	parquet.Release(l.page)
	if l.page, err = l.pages.ReadPage(); err != nil {
		return err
	}
	count := int(l.page.NumValues())
	if l.pageDef, l.pageRep = l.page.DefinitionLevels(), l.page.RepetitionLevels(); l.pageRep == nil {
		l.zeros = appendRepeated(l.zeros[:0], 0, count)
		l.pageRep = l.zeros
	}
	if l.pageDef == nil {
		l.pageDef = l.pageRep
	}
	l.next, l.indexes = 0, nil
	present := bytes.Count(l.pageDef, []byte{l.node.def})
	if l.values == nil || present == 0 {
		return nil
	}
	dictionary := l.page.Dictionary()
	if dictionary == nil {
		l.decoded, err = l.convert(l.scratch, l.page, present)
		return err
	}
	data := l.page.Data()
	l.indexes = data.Int32()
	if l.dictionary == nil {
		l.dictionary, err = l.convert(column.New(l.stored.Type), dictionary.Page(), dictionary.Len())
	}
	return err
}

// convert decodes a page's values into v, and returns them as the wanted type.
func (l *leafReader) convert(v *column.Vector, page parquet.Page, n int) (*column.Vector, error) {
	if err := l.stored.decode(v, page.Data(), n); err != nil {
		return nil, err
	}
	if err := checkFits(v, l.values.Type); err != nil {
		return nil, failure.Permanentf("column %s: %w", schema.QuoteName(l.node.element.Name), err)
	}
	return column.Widen(v, l.values.Type), nil
}

func (l *leafReader) close() {
	parquet.Release(l.page)
	if l.pages != nil {
		l.pages.Close()
	}
	l.page, l.pages = nil, nil
}
