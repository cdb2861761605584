package expr

import (
	"fmt"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// OutputName returns the name that Spark gives a select item without an alias.
func (c *Catalog) OutputName(e sql.Expr) string {
	inner := e
	for cast, ok := inner.(*sql.Cast); ok; cast, ok = inner.(*sql.Cast) {
		inner = cast.Expr
	}
	if path, ok := inner.(*sql.Operator); ok && path.Op == ":" {
		return string(c.appendName(nil, path.Args[2]))
	}
	name, ok := inner.(*sql.Name)
	if ok && !isBareCall(name) {
		return name.Parts[len(name.Parts)-1]
	}
	return string(c.appendName(nil, e))
}

func (c *Catalog) appendName(dst []byte, e sql.Expr) []byte {
	switch e := e.(type) {
	case *sql.Name:
		if isBareCall(e) {
			return append(dst, strings.ToLower(e.Parts[0])+"()"...)
		}
		return append(dst, e.Parts[len(e.Parts)-1]...)
	case *sql.Literal:
		return c.appendLiteralName(dst, e)
	case *sql.Cast:
		keyword := "CAST("
		if e.Try {
			keyword = "TRY_CAST("
		}
		return fmt.Appendf(c.appendName(append(dst, keyword...), e.Expr), " AS %s)", TypeName(e.Type))
	case *sql.FieldAccess:
		return append(append(c.appendName(dst, e.Expr), '.'), e.Name...)
	case *sql.Named:
		return append(c.appendName(dst, e.Expr), " AS "+e.Name...)
	case *sql.Lambda:
		return fmt.Appendf(c.appendName(append(dst, "lambdafunction("...), e.Body), ", %s)",
			strings.Join(e.Parameters, ", "))
	case *sql.Operator:
		if e.Op == "like" {
			return c.appendName(append(c.appendName(dst, e.Args[0]), " LIKE "...), e.Args[1])
		}
		return appendOperation(dst, e.Op, len(e.Args), func(dst []byte, i int) []byte {
			return c.appendName(dst, e.Args[i])
		})
	case *sql.Call:
		return c.appendCallName(dst, e)
	default:
		return append(dst, '1') // count(*) is count(1).
	}
}

func (c *Catalog) appendLiteralName(dst []byte, e *sql.Literal) []byte {
	n, err := (&Binder{Functions: c, Zone: time.UTC}).Bind(e)
	kind := e.Type.Kind
	switch {
	case err != nil || n.Value == nil || kind == schema.String:
		return append(dst, e.Text...)
	case kind.IsNumeric():
		return render.AppendText(dst, n.Value, 0, time.UTC)
	case kind == schema.Timestamp:
		return fmt.Appendf(dst, "TIMESTAMP '%s'", render.AppendText(nil, n.Value, 0, time.UTC))
	default:
		return n.appendSQL(dst)
	}
}

func (c *Catalog) appendCallName(dst []byte, call *sql.Call) []byte {
	args := call.Args
	f := c.functions[call.Name]
	if f != nil && f.NamesDefaults {
		for _, p := range f.parameters[min(len(args), len(f.parameters)):] {
			args = append(args[:len(args):len(args)], p.fallback)
		}
	}
	dst = appendOperation(dst, call.Name, len(args), func(dst []byte, i int) []byte {
		if i == 0 && call.Distinct {
			dst = append(dst, "DISTINCT "...)
		}
		if i == 1 && f != nil && f.HasKey {
			return append(dst, "key"...)
		}
		return c.appendName(dst, args[i])
	})
	if call.Filter != nil {
		dst = append(c.appendName(append(dst, " FILTER (WHERE "...), call.Filter), ')')
	}
	return dst
}
