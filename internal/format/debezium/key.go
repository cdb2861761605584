package debezium

import (
	"bytes"
	"errors"
	"fmt"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
)

// readKey fills key from a message's key: an object of the key's columns or, if there is one, its value alone.
func (r *Reader) readKey(text []byte) error {
	described, payload, _ := Unwrap(bytes.TrimSpace(text))
	if !bytes.HasPrefix(payload, []byte("{")) {
		if len(r.key) > 1 || bytes.HasPrefix(payload, []byte("Struct{")) {
			return errors.New("it is no JSON object")
		}
		payload = asObject(r.table.Key[0].Name, payload)
	}
	keys, err := r.layouts.ofKey(described)
	if err != nil {
		return err
	}
	column.ResetAll(r.key)
	if err := keys.Append(r.key, 0, payload); err != nil {
		return err
	}
	for i, v := range r.key {
		if v.IsNull(0) {
			return fmt.Errorf("it has no %s", r.table.Key[i].Name)
		}
	}
	return nil
}

// asObject takes a value that is not JSON for text.
func asObject(name string, value []byte) []byte {
	object := jsonscan.AppendKey([]byte("{"), name)
	if jsonscan.Check(value) == nil {
		return append(append(object, value...), '}')
	}
	return append(jsonscan.AppendQuoted(object, value), '}')
}
