package expr

import (
	"slices"

	"lakehouse.example/ingest/internal/value/schema"
)

// Names returns the name of each function, without aliases.
func (c *Catalog) Names() (names []string) {
	for name, f := range c.functions {
		if f.name == name {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Parameters counts those in a function's signature.
func (c *Catalog) Parameters(name string) int { return len(c.functions[name].parameters) }

// Accepts reports whether a function's signature admits an argument of the type.
func (c *Catalog) Accepts(name string, arg int, t schema.Type) bool {
	_, ok := c.functions[name].parameters[arg].accepts(t)
	return ok
}
