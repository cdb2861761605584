package lsm

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/value/radix"
)

const (
	// A segment is small, so that reading an index which is not in memory costs no more than reading a block.
	segmentEntries = 2048
	blockBits      = 6
	segmentBlocks  = 1 << blockBits
	timersInPiece  = 512
	// writeBytes are passed to storage at a time.
	writeBytes = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the file's name and the piece's offset too, so no piece passes in another's place.
func checksum(salt uint32, offset int64, piece []byte) uint32 {
	return crc32.Update(salt^uint32(offset), castagnoli, piece)
}

func saltOf(name string) uint32 { return crc32.Checksum([]byte(name), castagnoli) }

// writer makes the files of a run from entries in order.
type writer struct {
	tree       *Tree
	files      []*file
	filterBits int

	// draft is nil between files.
	draft   Draft
	info    Info
	salt    uint32
	pending []byte

	block                     blockBuilder
	blocks, segments, timings directory
	// items are those of the segment's filter, and entries counts the segment's.
	items   []uint64
	entries int
	// timers has an expiry as its key, and the number of a block as its value.
	timers []radix.Item
	sorter radix.Sorter
	piece  []byte
}

// write returns files that hold the entries, which come in order and are of a run of about so many.
func (t *Tree) write(entries Entries, count int64) ([]*file, error) {
	w := &writer{tree: t, filterBits: t.filterBits(count)}
	err := entries(w.add)
	if err == nil {
		err = w.finishFile()
	}
	if err != nil {
		if w.draft != nil {
			w.draft.Abort()
		}
		closeAll(w.files)
		return nil, err
	}
	return w.files, nil
}

// partBytes are worth a goroutine and a file of their own.
var partBytes = 4 << 20

const mostParts = 4

// writeBuffer returns files that hold a buffer's entries, and empties it. It writes the parts of a large one side by
// side.
func (t *Tree) writeBuffer(b *buffer) ([]*file, error) {
	count := int64(len(b.items))
	most := min(b.size()/partBytes, runtime.GOMAXPROCS(0), mostParts)
	if most < 2 {
		return t.write(b.drain, count)
	}
	defer b.release()
	b.sortByPosition()
	parts := b.cut(most)
	written := make([][]*file, len(parts))
	var writing errgroup.Group
	for i, part := range parts {
		writing.Go(func() (err error) {
			written[i], err = t.write(part.visitSorted, count)
			return err
		})
	}
	if err := writing.Wait(); err != nil {
		closeAll(slices.Concat(written...))
		return nil, err
	}
	return slices.Concat(written...), nil
}

func (w *writer) add(e *Entry) error {
	continues := w.draft != nil && e.Position == w.info.last
	if w.draft == nil || len(w.block.bytes) >= blockBytes || e.Period != w.info.last.Period || w.isFull(continues) {
		if err := w.beginBlock(e, continues); err != nil {
			return err
		}
	}
	if !continues || w.entries == 0 {
		w.items = append(w.items, keyItem(e.Position))
	}
	if w.tree.FindsEntries && len(e.Subkey) > 0 {
		w.items = append(w.items, entryItem(&e.Name))
	}
	w.block.add(e)
	w.entries++
	w.info.Rows, w.info.Expiry, w.info.last = w.info.Rows+1, max(w.info.Expiry, e.Expiry), e.Position
	if e.Expiry != Never && !e.IsDeleted {
		w.addTimer(e)
	}
	return nil
}

// isFull reports whether the file should end. It does so only between positions, and leaves a step of a merge room
// to go a little past its size.
func (w *writer) isFull(continues bool) bool {
	const timerBytes = 32
	return !continues && max(w.info.Size/4*3, int64(timerBytes*len(w.timers))) >= w.tree.FileBytes
}

func (w *writer) addTimer(e *Entry) {
	timer := radix.Item{Key: radix.KeyOf(e.Expiry),
		Value: uint64((w.segments.len()-1)<<blockBits | (w.blocks.len() - 1))}
	if len(w.timers) == 0 || w.timers[len(w.timers)-1] != timer {
		w.timers = append(grownByHalf(w.timers), timer)
	}
	if w.tree.Lifetime != nil {
		w.info.longest = max(w.info.longest, w.tree.Lifetime(e))
	}
}

func (w *writer) beginBlock(first *Entry, continues bool) error {
	if w.draft == nil || w.isFull(continues) {
		if err := w.finishFile(); err != nil {
			return err
		}
		if err := w.beginFile(first.Position); err != nil {
			return err
		}
	}
	w.finishBlock()
	if w.entries >= segmentEntries || w.blocks.len() == segmentBlocks {
		w.finishSegment()
	}
	if w.blocks.len() == 0 {
		w.segments.begin(&first.Name, continues)
	}
	w.blocks.begin(&first.Name, continues)
	if len(w.pending) < writeBytes {
		return nil
	}
	return w.flush()
}

func (w *writer) beginFile(first Position) error {
	draft, err := w.tree.Storage.Create(w.tree.Owner, w.tree.IsTentative)
	if err != nil {
		return err
	}
	w.draft, w.salt = draft, saltOf(draft.Name())
	w.info = Info{Name: draft.Name(), Expiry: Beginning, first: first, soonest: Never}
	return nil
}

func (w *writer) put(piece []byte) extent {
	w.pending = append(w.pending, piece...)
	return w.seal(len(w.pending) - len(piece))
}

// seal makes a piece of the pending bytes from start on.
func (w *writer) seal(start int) extent {
	at := extent{w.info.Size, len(w.pending) - start + crc32.Size}
	w.pending = little.AppendUint32(w.pending, checksum(w.salt, at.offset, w.pending[start:]))
	w.info.Size += int64(at.length)
	return at
}

func (w *writer) flush() error {
	w.info.CRC32C = crc32.Update(w.info.CRC32C, castagnoli, w.pending)
	_, err := w.draft.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

func (w *writer) finishBlock() {
	if !w.block.isEmpty() {
		w.blocks.end(w.put(w.block.finish()))
	}
}

func (w *writer) finishSegment() {
	w.piece = w.blocks.appendTo(appendFilter(w.piece[:0], w.items, w.filterBits))
	at := w.put(w.piece)
	w.segments.end(at)
	w.info.indexBytes += int64(at.length)
	w.blocks.reset()
	w.items, w.entries = w.items[:0], 0
}

// putTimers writes them in order, each as its distance from the one before, and its block.
func (w *writer) putTimers() {
	w.sorter.Sort(w.timers)
	for timers := w.timers; len(timers) > 0; {
		some, previous := timers[:min(len(timers), timersInPiece)], timers[0].Key
		w.info.soonest = min(w.info.soonest, radix.NumberOf(previous))
		w.timings.begin(&Name{Position: Position{Period: radix.NumberOf(previous)}}, false)
		w.piece = w.piece[:0]
		for _, timer := range some {
			w.piece = binary.AppendUvarint(binary.AppendUvarint(w.piece, timer.Key-previous), timer.Value)
			previous = timer.Key
		}
		w.timings.end(w.put(w.piece))
		timers = timers[len(some):]
	}
	w.timers = w.timers[:0]
}

func (w *writer) finishFile() error {
	if w.draft == nil {
		return nil
	}
	w.finishBlock()
	w.finishSegment()
	w.putTimers()
	return w.putFooter()
}

func (w *writer) putFooter() error {
	w.piece = w.timings.appendTo(w.segments.appendTo(appendSized(w.piece[:0], w.tree.Header)))
	w.info.footerBytes = int64(w.put(w.piece).length)
	w.segments.reset()
	w.timings.reset()
	if err := w.flush(); err != nil {
		return err
	}
	handle, err := w.draft.Finish()
	if err != nil {
		return err
	}
	w.files, w.draft = append(w.files, newFile(w.tree, w.info, handle)), nil
	return nil
}
