package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
)

// Catalog holds the functions and operators that a Binder knows. It never changes, so any number may share it.
type Catalog struct {
	// functions holds them by name and by alias.
	functions map[string]*Function
	advice    func(name string) string
}

// TextClass names, in a signature, a STRING that is checked while binding if it is constant.
type TextClass struct {
	Name  string
	Check func(text string) error
}

// NewCatalog takes over the functions, and panics at a malformed signature.
// advice says what to write in place of a function that is known to be missing, and nothing for any other name.
func NewCatalog(functions []*Function, textClasses []TextClass, advice func(name string) string) *Catalog {
	c := &Catalog{functions: map[string]*Function{}, advice: advice}
	for _, f := range functions {
		f.parseSignature(textClasses)
		for _, name := range append(strings.Fields(f.Aliases), f.name) {
			c.functions[name] = f
		}
	}
	return c
}

// Has reports whether name, in lower case, is a scalar function.
func (c *Catalog) Has(name string) bool { return c.functions[name] != nil }

func (b *Binding) lookup(pos sql.Pos, name string) *Function {
	catalog, others := b.binder.Functions, b.binder.OtherFunctions
	if f := catalog.functions[name]; f != nil {
		return f
	}
	advice := catalog.advice(name)
	switch {
	case advice != "":
		b.Failf(pos, "the function %s is not supported: %s", name, advice)
	case slices.Contains(others, name):
		b.Failf(pos, "%s cannot be used here", name)
	default:
		known := slices.Concat(slices.Sorted(maps.Keys(catalog.functions)), others)
		hint := cmp.Or(suggest.Hint(name, known), "; docs/functions.md lists them all")
		b.Failf(pos, "unknown function %s%s", name, hint)
	}
	return nil
}
