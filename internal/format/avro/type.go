package avro

import "lakehouse.example/ingest/internal/value/schema"

// Type returns that of a whole value, where Fields takes a record apart.
func (s *Schema) Type() schema.Type { return typeOf(s, nil) }
