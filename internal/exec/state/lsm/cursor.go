package lsm

import (
	"slices"
	"sort"
)

// cursor is a place in one run. It passes over the entries that have expired.
type cursor struct {
	Entry
	// isValid is false once it has run out of entries, or met an error.
	isValid bool
	err     error

	tree *Tree
	run  *run
	// age is the run's place in the tree.
	age int
	// key, unless it is nil, confines the cursor to one key's entries. Those never span files.
	key *Name
	// due, unless it is nil, confines it to some entries, and chosen holds their blocks that are left in the file.
	due    *span
	chosen []int

	// The place is an entry of a block of a segment of a file.
	file, segment, block, entry int
	index                       *index
	content                     block
	// loaded says which block content holds.
	loaded  loadedBlock
	indexes indexReader
	pieces  pieceReader
	// covered is what the last probe found.
	covered covered
	// bytesRead adds up the blocks.
	bytesRead int64
}

type loadedBlock struct {
	file   *file
	offset int64
}

// span is the times from one up to and including another.
type span struct{ from, to int64 }

func (c *cursor) fail(err error) bool {
	c.err, c.isValid = err, false
	return false
}

func (c *cursor) currentFile() *file { return c.run.files[c.file] }

func (c *cursor) enterSegment(segment int) bool {
	index, err := c.indexes.read(c.currentFile(), segment)
	if err != nil {
		return c.fail(err)
	}
	c.segment, c.index = segment, index
	return true
}

func (c *cursor) enterBlock(number int) bool {
	f := c.currentFile()
	if number >= c.index.blocks.len() {
		return c.fail(f.malformed())
	}
	at := c.index.blocks.extent(number)
	c.block, c.Period = number, c.index.blocks.position(number).Period
	if c.loaded == (loadedBlock{f, at.offset}) {
		return true
	}
	c.loaded = loadedBlock{}
	piece, err := c.pieces.read(f, at)
	if err != nil {
		return c.fail(err)
	}
	var ok bool
	if c.content, ok = parseBlock(piece); !ok {
		return c.fail(f.malformed())
	}
	c.loaded, c.bytesRead = loadedBlock{f, at.offset}, c.bytesRead+int64(at.length)
	return true
}

// seek goes to the first entry at or after a name, or with a direction of -1, to the last one before it.
func (c *cursor) seek(name *Name, direction int) {
	c.isValid = false
	c.file = c.run.find(name.Position)
	if c.file == len(c.run.files) {
		return
	}
	f := c.currentFile()
	if name.isBefore(f.first) {
		if c.key != nil {
			return
		}
		name = &Name{Position: f.first}
	}
	if err := f.open(); err != nil {
		c.fail(err)
		return
	}
	if !c.enterSegment(f.segments.find(name)) || !c.enterBlock(c.index.blocks.find(name)) {
		return
	}
	c.entry = sort.Search(c.content.len(), func(i int) bool {
		// An entry that cannot be read fails the step below, or was not needed.
		c.content.read(i, &c.Entry)
		c.Hash = c.tree.hash(c.Key)
		return c.compare(name) >= 0
	})
	if direction > 0 {
		c.entry--
	}
	c.step(direction)
}

// step goes to the next entry in a direction.
func (c *cursor) step(direction int) {
	for c.isValid = false; ; {
		c.entry += direction
		if c.entry < 0 && !c.previousBlock() || c.entry >= c.content.len() && !c.nextBlock() {
			return
		}
		if !c.content.read(c.entry, &c.Entry) {
			c.fail(c.currentFile().malformed())
			return
		}
		if c.due != nil && (c.Expiry < c.due.from || c.Expiry > c.due.to) {
			continue
		}
		c.Hash = c.tree.hash(c.Key)
		if c.key != nil && !c.hasKeyOf(c.key) {
			return
		}
		if (c.Expiry > c.tree.freed || c.run.isFresh) && !c.isBefore(c.currentFile().first) {
			c.isValid = true
			return
		}
	}
}

// isPast reports whether a piece that begins at a position has nothing for the cursor.
func (c *cursor) isPast(p Position) bool { return c.key != nil && c.key.isBefore(p) }

func (c *cursor) nextBlock() bool {
	c.entry = 0
	f := c.currentFile()
	switch {
	case c.due != nil:
		return c.nextChosenBlock()
	case c.block+1 < c.index.blocks.len():
		return !c.isPast(c.index.blocks.position(c.block+1)) && c.enterBlock(c.block+1)
	case c.segment+1 < f.segments.len():
		return !c.isPast(f.segments.position(c.segment+1)) && c.enterSegment(c.segment+1) && c.enterBlock(0)
	case c.key != nil || c.file+1 == len(c.run.files):
		return false
	}
	c.file++
	if err := c.currentFile().open(); err != nil {
		return c.fail(err)
	}
	return c.enterSegment(0) && c.enterBlock(0)
}

func (c *cursor) previousBlock() bool {
	number := c.block - 1
	if number < 0 {
		if c.segment == 0 || !c.enterSegment(c.segment-1) {
			return false
		}
		number = c.index.blocks.len() - 1
	}
	if !c.enterBlock(number) {
		return false
	}
	c.entry = c.content.len() - 1
	return true
}

// seekDue goes to the first entry that expires within a span.
func (c *cursor) seekDue(due *span) {
	c.due, c.file, c.chosen, c.isValid = due, -1, nil, false
	if c.nextChosenBlock() {
		c.entry = -1
		c.step(1)
	}
}

func (c *cursor) nextChosenBlock() bool {
	for len(c.chosen) == 0 {
		c.file++
		if c.file == len(c.run.files) {
			return false
		}
		if err := c.choose(c.currentFile()); err != nil {
			return c.fail(err)
		}
	}
	number := c.chosen[0]
	c.chosen = c.chosen[1:]
	return c.enterSegment(number>>blockBits) && c.enterBlock(number&(segmentBlocks-1))
}

// choose lists the blocks of a file that hold something due.
func (c *cursor) choose(f *file) error {
	if f.soonest > c.due.to || f.Expiry < c.due.from {
		return nil
	}
	isChosen := map[int]bool{}
	err := f.eachTimer(max(c.due.from, f.soonest), func(expiry int64, block int) bool {
		if expiry <= c.due.to && !isChosen[block] {
			isChosen[block], c.chosen = true, append(c.chosen, block)
		}
		return expiry <= c.due.to
	})
	slices.Sort(c.chosen)
	return err
}
