package debezium

import (
	"bytes"
	"encoding/binary"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// metadata holds the columns that describe changes. One that is not wanted is nil.
type metadata struct {
	changeType, position, time, unchanged, oldKey *column.Vector
	// pending are the columns that the row being added lacks.
	pending []string
}

func newMetadata(named map[string]*column.Vector) metadata {
	return metadata{
		changeType: named[spec.ChangeType], position: named[spec.ChangePosition], time: named[spec.ChangeTime],
		unchanged: named[spec.ChangeUnchanged], oldKey: named[spec.ChangeOldKey],
	}
}

func (m *metadata) append(changeType string, e *envelope) {
	if m.changeType != nil {
		m.changeType.AppendString(changeType)
	}
	if m.position != nil {
		appendPosition(m.position, e)
	}
	if m.time != nil {
		appendCommitTime(m.time, e)
	}
	if m.unchanged != nil {
		appendNames(m.unchanged, m.pending)
	}
	if m.oldKey != nil {
		m.oldKey.AppendNull()
	}
	m.pending = m.pending[:0]
}

func appendNames(v *column.Vector, names []string) {
	if len(names) == 0 {
		v.AppendNull()
		return
	}
	for _, name := range names {
		v.Children[0].AppendString(name)
	}
	v.CloseList()
}

// setOldKey replaces the last row's with the one row of key, which follows fields.
func (m *metadata) setOldKey(key []*column.Vector, fields []schema.Field) {
	v := m.oldKey
	if v == nil {
		return
	}
	v.Truncate(v.Len - 1)
	for i, field := range v.Type.Fields {
		v.Children[i].AppendRow(column.Narrow(key[schema.Index(fields, field.Name)], field.Type), 0)
	}
	v.CloseStruct()
}

func appendCommitTime(v *column.Vector, e *envelope) {
	millis, ok := parseCount(e.source(timeField))
	if ok && millis <= lastMillis {
		v.AppendInt(int64(millis) * datetime.MicrosPerMilli)
	} else {
		v.AppendNull()
	}
}

// appendPosition writes the event's place in its database's log so that bytes order it.
func appendPosition(v *column.Vector, e *envelope) {
	before := len(v.Bytes)
	if lsn, isPostgres := parseCount(e.source(lsnField)); isPostgres {
		v.Bytes = binary.BigEndian.AppendUint64(v.Bytes, lsn)
	} else if file := e.source(fileField); len(file) > 0 {
		v.Bytes = appendBinlogPosition(v.Bytes, file, e.source(posField))
	} else if commit := e.source(commitLSNField); len(commit) > 0 {
		// SQL Server's and Db2's are hexadecimal, of one width.
		v.Bytes = append(append(v.Bytes, commit...), e.source(changeLSNField)...)
	}
	if len(v.Bytes) == before {
		v.AppendNull()
		return
	}
	v.CloseBytes()
}

// appendBinlogPosition goes by the number that ends the file's name, since that outgrows its six digits.
// It leaves out the row's number. In a compressed transaction all statements have one pos and each counts its rows
// from 0, so a later change would look like a repeat and be lost.
func appendBinlogPosition(dst, file, pos []byte) []byte {
	number, hasNumber := parseCount(file[bytes.LastIndexByte(file, '.')+1:])
	offset, hasOffset := parseCount(pos)
	if !hasNumber || !hasOffset {
		return dst
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(number))
	return binary.BigEndian.AppendUint64(dst, offset)
}

// parseCount reads up to 19 digits.
func parseCount(text []byte) (count uint64, ok bool) {
	const mostDigits = 19
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		count = count*10 + uint64(c-'0')
	}
	return count, len(text) > 0 && len(text) <= mostDigits
}
