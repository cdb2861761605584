package kafka

import "lakehouse.example/ingest/internal/format/registry"

// schemaHeader returns the value of a record's last header that holds a schema id, or nil.
func (r *reader) schemaHeader(index int) (found []byte) {
	in := wire{data: r.records[index].headers}
	for count := in.varint(); count > 0 && !in.damaged; count-- {
		key, value := in.bytes(), in.bytes()
		if string(key) == registry.Header {
			found = value
		}
	}
	return found
}
