package lsm

import (
	"fmt"
	"strconv"
	"strings"
)

// Info describes a file in its tree.
type Info struct {
	Name   string
	Size   int64
	CRC32C uint32
	// Rows counts the entries, and Expiry is the latest of theirs.
	Rows, Expiry int64

	// run is shared by the files of one. merge is shared by the runs of a merge under way, or is 0.
	// It is negative for the run that the merge makes.
	run, merge int64
	// first and last bound the positions that count. A merge moves first on.
	first, last Position
	// soonest is a time before which none of the entries that still count expires, and longest is their Lifetime.
	soonest, longest        int64
	footerBytes, indexBytes int64
}

// Note returns, as text for a checkpoint, all of the Info that is not exported, and then the owner's own numbers.
func (i *Info) Note(own ...int64) string {
	numbers := []int64{
		i.run, i.merge, i.first.Period, int64(i.first.Hash), i.last.Period, int64(i.last.Hash),
		i.soonest, i.longest, i.footerBytes, i.indexBytes,
	}
	var words []string
	for _, n := range append(numbers, own...) {
		words = append(words, strconv.FormatInt(n, 36))
	}
	return strings.Join(words, " ")
}

// ReadNote is the inverse of Note.
func (i *Info) ReadNote(note string) (own []int64, err error) {
	const fields = 10
	var n []int64
	for word := range strings.FieldsSeq(note) {
		number, err := strconv.ParseInt(word, 36, 64)
		if err != nil {
			return nil, fmt.Errorf("the note on the state file %s: %w", i.Name, err)
		}
		n = append(n, number)
	}
	if len(n) < fields {
		return nil, fmt.Errorf("the note on the state file %s is cut short", i.Name)
	}
	i.run = n[0]
	i.merge = n[1]
	i.first = Position{n[2], uint64(n[3])}
	i.last = Position{n[4], uint64(n[5])}
	i.soonest, i.longest, i.footerBytes, i.indexBytes = n[6], n[7], n[8], n[9]
	return n[fields:], nil
}
