package registry

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/uuid"
)

// Header is the Kafka header that may hold a value's schema id, in place of a prefix in the value.
const Header = "__value_schema_id"

// KeyHeader is the same for a key.
const KeyHeader = "__key_schema_id"

// IsFramed reports whether data starts with a schema id.
func IsFramed(data []byte) bool {
	_, _, isFramed := cutID(data)
	return isFramed
}

// schemaID is a schema's number or, if that is not nil, its GUID.
type schemaID struct {
	number int32
	guid   uuid.UUID
}

func (id schemaID) String() string {
	if id.guid != uuid.Nil {
		return id.guid.String()
	}
	return fmt.Sprint(id.number)
}

// cutID takes a schema id off the front of data: a zero and a number, or a one and a GUID.
func cutID(data []byte) (id schemaID, rest []byte, ok bool) {
	const numberSize, guidSize = 4, 16
	switch {
	case len(data) > numberSize && data[0] == 0:
		return schemaID{number: int32(binary.BigEndian.Uint32(data[1:]))}, data[1+numberSize:], true
	case len(data) > guidSize && data[0] == 1:
		return schemaID{guid: uuid.UUID(data[1:])}, data[1+guidSize:], true
	default:
		return id, data, false
	}
}

// cutIndexes takes the place of a Protobuf message off the front of data: a count, and that many indexes.
func cutIndexes(data []byte) (indexes []int, rest []byte, err error) {
	const deepest = 100
	count, size := binary.Varint(data)
	for ; size > 0 && count > 0 && count <= deepest; count-- {
		var index int64
		data = data[size:]
		index, size = binary.Varint(data)
		indexes = append(indexes, int(index))
	}
	if size <= 0 || count != 0 {
		return nil, nil, errors.New("the record has no valid message indexes after its schema id")
	}
	return indexes, data[size:], nil
}
