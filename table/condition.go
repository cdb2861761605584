package table

import (
	"context"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// rowSet is some of a table's rows: those that meet a condition, or that have one of some keys.
type rowSet interface {
	// mayMatch is false if the log shows that a file has none of the rows.
	mayMatch(*txlog.Add) bool
	// find returns where a file has them. Several files may be searched at once.
	find(ctx context.Context, folder *datafile.Folder, file *txlog.Add) (*finding, error)
}

// matcher returns the test for each row of a chunk, whose columns are at their indexes in the table.
type matcher func(columns []*column.Vector, rows int) (match func(row int) bool, err error)

// condition is the rowSet of a boolean expression.
type condition struct {
	text string
	node *expr.Node
	test fileTest
	now  int64
}

func bind(text string, fields []schema.Field, zone *time.Location, as schema.Type) (*expr.Node, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	binder := expr.Binder{Functions: functions.Catalog(), Zone: zone, Scope: expr.FieldScope(fields)}
	node, err := binder.Bind(parsed)
	if err != nil {
		return nil, err
	}
	if as.Kind == schema.Boolean {
		return binder.Coerce(node, as)
	}
	return binder.Cast(node, as)
}

func newCondition(text string, layout *deltaschema.Layout) (*condition, error) {
	node, err := bind(text, layout.Fields, time.UTC, schema.Of(schema.Boolean))
	if err != nil {
		return nil, failure.Permanentf("in the condition %s: %w", text, err)
	}
	return &condition{text: text, node: node, test: pruner{layout}.test(node), now: time.Now().UnixMicro()}, nil
}

func (c *condition) mayMatch(file *txlog.Add) bool { return c.test(file) }

func (c *condition) columns() []int { return columnsOf(c.node) }

// columnsOf returns the indexes of the columns that an expression names.
func columnsOf(node *expr.Node) (indexes []int) {
	expr.Walk(node, func(n *expr.Node) bool {
		if index, ok := n.ColumnID(); ok && !slices.Contains(indexes, index) {
			indexes = append(indexes, index)
		}
		return true
	})
	return indexes
}

func (c *condition) matcher() matcher {
	program := expr.Compile(c.node)
	return func(columns []*column.Vector, rows int) (func(int) bool, error) {
		results, failed := program.Eval(expr.Input{Columns: columns, Rows: rows, Now: c.now})
		if len(failed) > 0 {
			return nil, failure.Permanentf("in the condition %s: %w", c.text, failed[0].Err)
		}
		return results[0].IsTrue, nil
	}
}
