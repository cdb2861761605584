// Package adhoc runs one query over tables and files, with the planner and the operators of a job.
package adhoc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Query is a planned query. Each of its Delta tables is held at one version.
type Query struct {
	plan   *plan.Plan
	zone   *time.Location
	log    *slog.Logger
	now    int64
	inputs map[string]input
}

// input is a table that a query reads.
type input interface {
	columns() plan.Table
	// read may leave out the rows that fail any of the conditions.
	read(ctx context.Context, wanted []schema.Field, conditions []*expr.Node, emit operator.Emit) error
}

// Prepare plans a query, for which it reads the logs of tables and samples of files.
func Prepare(ctx context.Context, text string, zone *time.Location, log *slog.Logger) (*Query, error) {
	q := &Query{zone: zone, log: log, now: time.Now().UnixMicro(), inputs: map[string]input{}}
	var mistakes []error
	q.plan, mistakes = plan.Once(text, zone, func(written *sql.FileTable) (string, plan.Table, error) {
		return q.open(ctx, written)
	})
	for i, mistake := range mistakes {
		mistakes[i] = locate(mistake, text)
	}
	return q, errors.Join(mistakes...)
}

// locate shows where in the query a mistake is. An error of reading a table is left to say whether it will last.
func locate(mistake error, text string) error {
	placed, ok := errors.AsType[*sql.Error](mistake)
	if setting, isSetting := errors.AsType[*failure.SettingError](mistake); !ok && isSetting {
		return errors.Unwrap(setting)
	}
	if !ok {
		return mistake
	}
	return failure.Permanentf("%w\n%s", placed, pointAt(text, placed.Pos))
}

func (q *Query) open(ctx context.Context, written *sql.FileTable) (name string, _ plan.Table, err error) {
	at, err := q.timeTravel(written)
	if err != nil {
		return "", plan.Table{}, err
	}
	name = fmt.Sprint(written.Format, at)
	if q.inputs[name] == nil {
		var opened input
		if written.Format == "delta" {
			opened, err = openTable(ctx, at, q.log)
		} else {
			opened, err = openFiles(ctx, written.Format, written.Path, q.zone, q.log)
		}
		if err != nil {
			return "", plan.Table{}, err
		}
		q.inputs[name] = opened
	}
	return name, q.inputs[name].columns(), nil
}

// constant evaluates what follows AS OF.
func (q *Query) constant(written sql.Expr, kind schema.Kind) (int64, error) {
	binder := expr.Binder{Functions: functions.Catalog(), Zone: q.zone}
	bound, err := binder.Bind(&sql.Cast{Pos: written.Position(), Expr: written, Type: schema.Of(kind)})
	if err != nil {
		return 0, err
	}
	results, failures := expr.Compile(bound).Eval(expr.Input{Rows: 1, Now: q.now})
	if len(failures) > 0 || results[0].IsNull(0) {
		return 0, sql.Errorf(written.Position(), "this is not a %s", kind)
	}
	return results[0].Ints[0], nil
}

// Columns returns those of the result. Two may have one name.
func (q *Query) Columns() []schema.Field { return q.plan.Columns }

// Run lends the result to write, a chunk at a time.
func (q *Query) Run(ctx context.Context, write func(columns []*column.Vector, rows int) error) error {
	read := func(scan *plan.Scan, emit operator.Emit) error {
		return q.inputs[scan.Lookup].read(ctx, scan.Fields, q.plan.Conditions(scan), emit)
	}
	return operator.RunOnce(q.plan, q.now, read, write)
}

// CheckStorable refuses a result that can be printed, but that no file of columns holds.
func (q *Query) CheckStorable() error {
	for i, field := range q.plan.Columns {
		if schema.Index(q.plan.Columns, field.Name) < i {
			return failure.Permanentf("the result has two columns named %s; rename one with AS", field.Name)
		}
		if field.Type.Contains(schema.CalendarInterval) {
			return failure.Permanentf("%s is an interval from make_interval; CAST it to STRING", field.Name)
		}
	}
	return nil
}
