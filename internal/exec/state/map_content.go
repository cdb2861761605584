package state

import (
	"bytes"
	"encoding/binary"

	"lakehouse.example/ingest/internal/value/arena"
	"lakehouse.example/ingest/internal/value/keytable"
)

// mapContent is the memory of a Map. A hash table finds an entry by its name, and a treap for each key lists its
// entries in order. All of it is flat, so the collector has nothing to scan.
type mapContent struct {
	names   keytable.Table
	entries []mapEntry
	values  arena.Arena
	// garbage counts the bytes of values that no entry has any more.
	garbage int
	changed []int32
	walk    walk
}

// mapEntry follows a name. A key's head, which is the entry with the empty subkey, is in no treap. It is there as
// soon as the key lists any entry, and its left is the root.
type mapEntry struct {
	offset      int
	length      uint32
	left, right int32
	flags       entryFlags
}

const noEntry = -1

type entryFlags uint8

const (
	// known says that the other flags hold, and the files need not be asked.
	known entryFlags = 1 << iota
	// live says that the entry exists, and stored that it does in the files.
	live
	stored
	changed
	// listed says that a walk gives it. A live entry is not listed if it was only read from the files of a spilled Map.
	listed
)

func (e *mapEntry) is(flag entryFlags) bool { return e.flags&flag != 0 }

func (c *mapContent) size() int {
	const entryBytes = 24
	return c.names.Bytes() + entryBytes*cap(c.entries) + c.values.Bytes() + 4*cap(c.changed)
}

func splitName(name []byte) (key, subkey []byte) {
	length, width := binary.Uvarint(name)
	return name[width:][:length], name[width:][length:]
}

func (c *mapContent) intern(name []byte) int32 {
	id := c.names.Intern(name, keytable.Hash(name))
	if int(id) == len(c.entries) {
		c.entries = append(c.entries, mapEntry{left: noEntry, right: noEntry})
	}
	return id
}

func (c *mapContent) valueOf(id int32) []byte {
	e := &c.entries[id]
	return c.values.At(e.offset, int(e.length))
}

func (c *mapContent) setValue(e *mapEntry, value []byte) {
	if len(value) <= int(e.length) {
		c.garbage += int(e.length) - copy(c.values.At(e.offset, len(value)), value)
	} else {
		c.garbage += int(e.length)
		e.offset = c.values.Append(value)
	}
	e.length = uint32(len(value))
}

func (c *mapContent) markChanged(id int32) {
	if e := &c.entries[id]; !e.is(changed) {
		e.flags |= changed
		c.changed = append(c.changed, id)
	}
}

// forgetChanges is for once they have been saved.
func (c *mapContent) forgetChanges() {
	for _, id := range c.changed {
		e := &c.entries[id]
		e.flags &^= changed | stored
		if e.is(live) {
			e.flags |= stored
		}
	}
	c.changed = c.changed[:0]
}

// isSparse reports whether most of the memory is wasted, given the live entries. Each may have a head beside it.
func (c *mapContent) isSparse(held int) bool {
	const little = 1024
	return len(c.entries) > 3*held+little || 2*c.garbage > c.values.End()+16*len(c.entries)+little
}

// compacted returns a copy of the live entries, which must all be saved.
func (c *mapContent) compacted() (kept mapContent) {
	for old := range int32(len(c.entries)) {
		if c.entries[old].is(live) {
			id := kept.intern(c.names.Key(old))
			kept.setValue(&kept.entries[id], c.valueOf(old))
			kept.entries[id].flags |= known | live | stored
			kept.list(id)
		}
	}
	return kept
}

// rootOf returns the link to the treap that an entry belongs in, or nil for a head.
func (c *mapContent) rootOf(id int32) *int32 {
	name := c.names.Key(id)
	_, subkey := splitName(name)
	if len(subkey) == 0 {
		return nil
	}
	head := c.intern(name[:len(name)-len(subkey)])
	return &c.entries[head].left
}

// priority is random enough to keep a treap shallow.
func priority(id int32) uint64 {
	mixed := uint64(id+1) * 0x9e3779b97f4a7c15
	return (mixed ^ mixed>>32) * 0xd6e8feb86659fd93
}

// toward returns the link from a node on the way to a name.
func (c *mapContent) toward(node int32, name []byte) *int32 {
	if bytes.Compare(name, c.names.Key(node)) < 0 {
		return &c.entries[node].left
	}
	return &c.entries[node].right
}

func (c *mapContent) list(id int32) {
	if c.entries[id].is(listed) {
		return
	}
	c.entries[id].flags |= listed
	link := c.rootOf(id)
	if link == nil {
		return
	}
	name := c.names.Key(id)
	for *link != noEntry && priority(*link) > priority(id) {
		link = c.toward(*link, name)
	}
	// The entry takes that place, and the subtree which had it is split between the entry's two sides.
	node, left, right := *link, &c.entries[id].left, &c.entries[id].right
	*link = id
	for node != noEntry {
		next := c.toward(node, name)
		if next == &c.entries[node].left {
			*right, right = node, next
		} else {
			*left, left = node, next
		}
		node = *next
	}
	*left, *right = noEntry, noEntry
}

func (c *mapContent) unlist(id int32) {
	if !c.entries[id].is(listed) {
		return
	}
	c.entries[id].flags &^= listed
	link := c.rootOf(id)
	if link == nil {
		return
	}
	for name := c.names.Key(id); *link != id; {
		link = c.toward(*link, name)
	}
	// Its two sides are zipped together in its place.
	left, right := c.entries[id].left, c.entries[id].right
	for left != noEntry && right != noEntry {
		if priority(left) > priority(right) {
			*link, link = left, &c.entries[left].right
			left = *link
		} else {
			*link, link = right, &c.entries[right].left
			right = *link
		}
	}
	*link = max(left, right)
}

// The directions of a walk.
const ascending, descending = 1, -1

// walk is a way through the listed entries of one key.
type walk struct {
	direction int
	// prefix is the length of the head's name.
	prefix int
	// ahead holds the entries whose turn comes before that of their far side, the next of them last.
	ahead []int32
	head  int32
}

func (w *walk) subkeyOf(name []byte) []byte { return name[w.prefix:] }

// sides returns the children of a node that the walk comes to before it, and after it.
func (c *mapContent) sides(node int32) (near, far int32) {
	e := &c.entries[node]
	if c.walk.direction == ascending {
		return e.left, e.right
	}
	return e.right, e.left
}

// beginWalk takes the name of a key's head, and a bound as Map's Ascend or Descend does.
func (c *mapContent) beginWalk(headName, bound []byte, direction int) {
	head := c.names.Find(headName, keytable.Hash(headName))
	c.walk = walk{direction, len(headName), c.walk.ahead[:0], head}
	if head == noEntry {
		return
	}
	isWithin := func(id int32) bool {
		isBefore := bytes.Compare(c.walk.subkeyOf(c.names.Key(id)), bound) < 0
		return bound == nil || isBefore == (direction == descending)
	}
	hasHead := c.entries[head].is(listed) && isWithin(head)
	if hasHead && direction == descending {
		c.walk.ahead = append(c.walk.ahead, head)
	}
	for node := c.entries[head].left; node != noEntry; {
		near, far := c.sides(node)
		if isWithin(node) {
			c.walk.ahead, node = append(c.walk.ahead, node), near
		} else {
			node = far
		}
	}
	if hasHead && direction == ascending {
		c.walk.ahead = append(c.walk.ahead, head)
	}
}

// nextListed returns the walk's next entry, or noEntry.
func (c *mapContent) nextListed() int32 {
	w := &c.walk
	if len(w.ahead) == 0 {
		return noEntry
	}
	next := w.ahead[len(w.ahead)-1]
	w.ahead = w.ahead[:len(w.ahead)-1]
	if next == w.head {
		return next
	}
	for _, node := c.sides(next); node != noEntry; node, _ = c.sides(node) {
		w.ahead = append(w.ahead, node)
	}
	return next
}
