package csvscan

import (
	"bytes"
	"errors"
	"slices"
)

var errTotal = errors.New("the row is ambiguous: it may hold the totals of others, which would then count twice; " +
	"set total_rows to skip or keep in the source")

var totalLabels = []string{"total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt", "totale", "totaal"}

// isTotal reports whether a row is a label such as "Total" with nothing but numbers after it.
func (l *Layout) isTotal(cells [][]byte) bool {
	const longestLabel = len(" grand total: ")
	first := slices.IndexFunc(cells, func(text []byte) bool { return len(text) > 0 })
	if first < 0 || len(cells[first]) > longestLabel {
		return false
	}
	for _, place := range l.notNumeric {
		if place > first && place < len(cells) && len(bytes.TrimSpace(cells[place])) > 0 {
			return false
		}
	}
	label := bytes.TrimSuffix(bytes.TrimSpace(cells[first]), []byte(":"))
	isLabel := func(known string) bool { return len(known) == len(label) && bytes.EqualFold([]byte(known), label) }
	return slices.ContainsFunc(totalLabels, isLabel) &&
		slices.ContainsFunc(cells[first+1:], func(text []byte) bool { return bytes.ContainsAny(text, "0123456789") })
}

func (l *Layout) isTotalLine(row []byte) bool {
	var splitter cellSplitter
	return splitter.split(l, row) == nil && l.isTotal(splitter.cells)
}
