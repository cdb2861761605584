package parquetio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// leafReader cuts one column chunk into runs of whole rows.
type leafReader struct {
	node   *node
	stored leafType
	pages  pageReader

	// What is left of the current page. Its values are the rows of decoded from
	// next on or, if it is indexed, the rows of dictionary that indexes name.
	pageDef, pageRep    []byte
	decoded, dictionary *column.Vector
	indexed             bool
	indexes             []int32
	next                int
	// These hold the whole of the page, and serve the next.
	allDef, allRep []byte
	scratch        *column.Vector

	// The run: an entry for each level, and the values that are not null, unless only levels are wanted.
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
			err := l.turnPage()
			if errors.Is(err, io.EOF) && rows == 0 {
				return nil
			}
			if err != nil {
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
	case l.indexed:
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

// turnPage reads the next page. If that is the dictionary, no entries come of it.
func (l *leafReader) turnPage() (err error) {
	p := pages.Get().(*page)
	defer pages.Put(p)
	if err := l.pages.read(p); err != nil {
		return err
	}
	if p.isDictionary {
		if l.values != nil {
			l.dictionary, err = l.convert(column.New(l.stored.Type), p, p.entries)
		}
		return err
	}
	l.allDef, err = p.def.decode(l.allDef, p.entries, l.pages.highest.def)
	if err != nil {
		return err
	}
	l.allRep, err = p.rep.decode(l.allRep, p.entries, l.pages.highest.rep)
	if err != nil {
		return err
	}
	isFirst := l.pages.entries == int64(p.entries)
	if isFirst && p.entries > 0 && l.allRep[0] != 0 {
		return errors.New("a column starts in the middle of a row")
	}
	l.pageDef, l.pageRep, l.next, l.indexed = l.allDef, l.allRep, 0, p.usesDictionary()
	present := bytes.Count(l.pageDef, []byte{l.node.def})
	switch {
	case l.values == nil || present == 0:
	case !l.indexed:
		l.decoded, err = l.convert(l.scratch, p, present)
	case l.dictionary == nil:
		err = errors.New("a column lacks its dictionary")
	default:
		l.indexes, err = p.decodeIndexes(l.indexes, present)
	}
	return err
}

// convert decodes a page's n values into v, and returns them as the wanted type.
func (l *leafReader) convert(v *column.Vector, p *page, n int) (*column.Vector, error) {
	v.Reset()
	if n > 0 {
		values, err := p.decodeValues(l.node.element, n)
		if err != nil {
			return nil, err
		}
		if err := l.stored.decode(v, values, n); err != nil {
			return nil, fmt.Errorf("column %s: %w", schema.QuoteName(l.node.element.Name), err)
		}
	}
	if err := checkFits(v, l.values.Type); err != nil {
		return nil, failure.Permanentf("column %s: %w", schema.QuoteName(l.node.element.Name), err)
	}
	return column.Widen(v, l.values.Type), nil
}
