package aggregate

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// pageBytes keeps each vector of a page well within its 32-bit offsets.
var pageBytes = 1 << 30

// heldRows keeps copies of rows, numbered from 0. They are in pages, since one vector holds at most 2 GiB.
type heldRows struct {
	fields []schema.Field
	// pages has a vector for each field, and starts the number of each page's first row.
	pages  [][]*column.Vector
	starts []int32
	count  int32
	// room is about how many more bytes the last page takes.
	room int
}

func newHeldRows(fields []schema.Field) heldRows {
	h := heldRows{fields: fields}
	h.addPage()
	return h
}

func (h *heldRows) addPage() {
	h.pages = append(h.pages, column.NewAll(h.fields))
	h.starts = append(h.starts, h.count)
	h.room = pageBytes
}

func (h *heldRows) add(from []*column.Vector, row int) {
	size := 0
	for _, v := range from {
		size += v.RangeSize(row, row+1)
	}
	if size > h.room && h.room < pageBytes {
		h.addPage()
	}
	for i, v := range h.pages[len(h.pages)-1] {
		v.AppendRow(from[i], row)
	}
	h.count++
	h.room -= size
}

// at returns the page that holds a row, and the row's place in it.
func (h *heldRows) at(number int32) (page []*column.Vector, row int) {
	i := len(h.starts) - 1
	for h.starts[i] > number {
		i--
	}
	return h.pages[i], int(number - h.starts[i])
}

// appendTo appends the given rows to a vector for each field.
func (h *heldRows) appendTo(out []*column.Vector, numbers []int32) {
	if len(h.pages) == 1 {
		for i, v := range out {
			v.AppendRows(h.pages[0][i], numbers)
		}
		return
	}
	for _, number := range numbers {
		page, row := h.at(number)
		for i, v := range out {
			v.AppendRow(page[i], row)
		}
	}
}

// together returns one page that holds the given rows, and their places in it. It may overwrite numbers.
func (h *heldRows) together(numbers []int32) (page []*column.Vector, rows []int32, err error) {
	if len(h.pages) == 1 {
		return h.pages[0], numbers, nil
	}
	page = column.NewAll(h.fields)
	h.appendTo(page, numbers)
	for _, v := range page {
		if err := v.CheckSize(); err != nil {
			return nil, nil, err
		}
	}
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return page, numbers, nil
}

func (h *heldRows) bytes() (size int) {
	for _, page := range h.pages {
		size += column.SizeOf(page)
	}
	return size
}
