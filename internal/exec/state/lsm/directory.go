package lsm

import "encoding/binary"

// directory lists pieces by the name that each begins at. It is searched as it is stored: a row of fixed width for
// each piece, and then the keys and subkeys of the few that begin amid the entries of one position.
type directory struct{ rows, names []byte }

// A row has the period, the hash, the piece's offset and length, and where its name ends among the names.
const rowBytes = 8 + 8 + 8 + 4 + 4

// extent is where a piece lies, with its checksum.
type extent struct {
	offset int64
	length int
}

// begin adds a piece, which starts with a name. Unless it continues a position, that position stands for the name.
func (d *directory) begin(first *Name, continues bool) {
	if continues {
		d.names = append(appendSized(d.names, first.Key), first.Subkey...)
	}
	d.rows = little.AppendUint64(little.AppendUint64(d.rows, uint64(first.Period)), first.Hash)
	d.rows = little.AppendUint32(append(d.rows, make([]byte, 8+4)...), uint32(len(d.names)))
}

// end says where the last piece was written.
func (d *directory) end(at extent) {
	row := d.rows[len(d.rows)-rowBytes:]
	little.PutUint64(row[16:], uint64(at.offset))
	little.PutUint32(row[24:], uint32(at.length))
}

func (d *directory) reset() { d.rows, d.names = d.rows[:0], d.names[:0] }

func (d *directory) appendTo(dst []byte) []byte {
	return appendSized(append(binary.AppendUvarint(dst, uint64(d.len())), d.rows...), d.names)
}

func (p *parser) directory() directory {
	const mostRows = 1 << 32
	return directory{p.take(min(p.uvarint(), mostRows) * rowBytes), p.sized()}
}

func (d *directory) len() int { return len(d.rows) / rowBytes }

func (d *directory) position(i int) Position {
	row := d.rows[i*rowBytes:][:16]
	return Position{int64(little.Uint64(row)), little.Uint64(row[8:])}
}

func (d *directory) extent(i int) extent {
	row := d.rows[i*rowBytes:][:rowBytes]
	return extent{int64(little.Uint64(row[16:])), int(little.Uint32(row[24:]))}
}

func (d *directory) name(i int) Name {
	start, end := 0, int(little.Uint32(d.rows[i*rowBytes+28:]))
	if i > 0 {
		start = int(little.Uint32(d.rows[i*rowBytes-4:]))
	}
	name := Name{Position: d.position(i)}
	if start < end && end <= len(d.names) {
		p := parser{rest: d.names[start:end]}
		name.Key = p.sized()
		name.Subkey = p.rest
	}
	return name
}

// find returns the last piece that begins at or before a name, or else the first.
func (d *directory) find(name *Name) int {
	low, high := 1, d.len()
	for low < high {
		middle := int(uint(low+high) >> 1)
		position := d.position(middle)
		isAfter := name.isBefore(position)
		if position == name.Position {
			first := d.name(middle)
			isAfter = name.compare(&first) < 0
		}
		if isAfter {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low - 1
}
