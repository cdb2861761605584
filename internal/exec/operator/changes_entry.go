package operator

import (
	"encoding/binary"

	"lakehouse.example/ingest/internal/exec/state"
)

// version is a changing row as one change leaves it.
type version struct {
	row []byte
	// missing has a 1 for each column whose value the change left out, and is empty if there is none.
	// The sink has those values under sinkKey.
	missing, sinkKey []byte
}

func (v *version) set(from *version) {
	v.row = append(v.row[:0], from.row...)
	v.missing = append(v.missing[:0], from.missing...)
	v.sinkKey = append(v.sinkKey[:0], from.sinkKey...)
}

func (v *version) clear() { v.set(&version{}) }

func (v *version) parts() []*[]byte { return []*[]byte{&v.row, &v.missing, &v.sinkKey} }

func (v *version) lacks(column int) bool { return len(v.missing) > 0 && v.missing[column] != 0 }

// keyEntry is what is known of one key of a changing source. Checkpoints hold its encoding.
type keyEntry struct {
	flags keyFlags
	// time and order are the highest of its changes.
	time  int64
	order []byte
	// version is empty in a mirror, between batches.
	version
	// before is the row at the batch's start, and origin the record behind the last version. They last for the batch.
	before, origin []byte
}

type keyFlags byte

const (
	isLive keyFlags = 1 << iota
	// sawDelete says that the key's last record was a delete, so that a tombstone says nothing new.
	sawDelete
	// isWaiting says that the key's changes wait for the other half of a move.
	isWaiting
	// isTouched says that the batch has changed the key, and wasLive that it had a row before.
	isTouched
	wasLive
)

func (e *keyEntry) has(flag keyFlags) bool { return e.flags&flag != 0 }

func (e *keyEntry) isUnknown() bool { return e.flags&^sawDelete == 0 && len(e.order) == 0 }

func (e *keyEntry) set(flag keyFlags, isOn bool) {
	e.flags &^= flag
	if isOn {
		e.flags |= flag
	}
}

func (e *keyEntry) parts() []*[]byte {
	return []*[]byte{&e.order, &e.row, &e.before, &e.origin, &e.missing, &e.sinkKey}
}

func (e *keyEntry) append(dst []byte) []byte {
	// The offset makes "no time" one byte.
	return appendParts(binary.AppendUvarint(append(dst, byte(e.flags)), uint64(e.time-state.Beginning)), e.parts())
}

// decode copies from value, which is nil for a key that was never seen.
func (e *keyEntry) decode(value []byte) {
	e.flags, e.time = 0, state.Beginning
	if len(value) > 0 {
		time, width := binary.Uvarint(value[1:])
		e.flags, e.time, value = keyFlags(value[0]), int64(time)+state.Beginning, value[1+width:]
	}
	readParts(value, e.parts())
}

// appendParts leaves out the last parts if they are empty.
func appendParts(dst []byte, parts []*[]byte) []byte {
	end := len(dst)
	for _, part := range parts {
		dst = appendPart(dst, *part)
		if len(*part) > 0 {
			end = len(dst)
		}
	}
	return dst[:end]
}

// readParts copies what appendParts wrote.
func readParts(value []byte, parts []*[]byte) {
	for _, part := range parts {
		var own []byte
		own, value = cutPart(value)
		*part = append((*part)[:0], own...)
	}
}

func appendPart(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// cutPart returns what appendPart put at the start of value, and the rest. Both are empty if value is.
func cutPart(value []byte) (part, rest []byte) {
	length, width := binary.Uvarint(value)
	return value[width:][:length], value[width:][length:]
}
