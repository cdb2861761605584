package adhoc

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
)

// moment is a version of a table: the one with that number, the one at that time, or else the latest.
type moment struct {
	path          string
	version, time int64
	isNumbered    bool
	isTimed       bool
}

var versionSuffix = regexp.MustCompile(`^(.+)@[vV](\d{1,18})$`)

func (q *Query) timeTravel(written *sql.FileTable) (at moment, err error) {
	at = moment{path: written.Path, isNumbered: written.Version != nil, isTimed: written.Timestamp != nil}
	suffixed := versionSuffix.FindStringSubmatch(written.Path)
	switch {
	case written.Format != "delta" && (at.isNumbered || at.isTimed):
		err = sql.Errorf(written.Pos, "only a Delta table has versions")
	case at.isNumbered:
		at.version, err = q.constant(written.Version, schema.Long)
	case at.isTimed:
		at.time, err = q.constant(written.Timestamp, schema.Timestamp)
	case written.Format == "delta" && suffixed != nil:
		at.path, at.isNumbered = suffixed[1], true
		at.version, err = strconv.ParseInt(suffixed[2], 10, 64)
	}
	return at, err
}

type deltaTable struct {
	table *table.Table
	// at has only the snapshot.
	at     table.ScanOptions
	fields []schema.Field
}

func openTable(ctx context.Context, at moment, log *slog.Logger) (*deltaTable, error) {
	opened, err := table.Open(ctx, at.path, log)
	if err != nil {
		return nil, err
	}
	if at.isTimed {
		if at.version, err = opened.Log().VersionAt(ctx, time.UnixMicro(at.time).UTC()); err != nil {
			return nil, err
		}
	}
	t := &deltaTable{table: opened}
	if at.isTimed || at.isNumbered {
		t.at.Snapshot, err = opened.Log().At(ctx, at.version)
	} else {
		t.at.Snapshot, err = opened.Log().Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	scan, err := opened.Scan(ctx, t.at)
	if err != nil {
		return nil, err
	}
	t.fields, err = schema.FromArrow(scan.Schema().Fields())
	return t, err
}

func (t *deltaTable) columns() plan.Table { return plan.Table{Data: t.fields} }

func (t *deltaTable) read(
	ctx context.Context, wanted []schema.Field, conditions []*expr.Node, emit operator.Emit,
) error {
	var skipping []string
	for _, condition := range conditions {
		if suitsStatistics(condition) {
			skipping = append(skipping, condition.String())
		}
	}
	options := t.at
	options.Columns = schema.Names(wanted)
	options.Where = strings.Join(skipping, " AND ")
	scan, err := t.table.Scan(ctx, options)
	if err != nil {
		return err
	}
	for batch, err := range scan.Batches(ctx) {
		if err == nil {
			err = emit(column.FromRecord(wanted, batch), int(batch.NumRows()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var plainOperations = strings.Fields("column constant field and or = < <= > >= in isnull isnotnull")

// suitsStatistics accepts the conditions by which a table skips files. They cannot fail, and depend on no time zone.
func suitsStatistics(n *expr.Node) bool {
	widens := n.Op == "cast" && n.Type.Kind.IsNumeric() && column.CanWiden(n.Args[0].Type, n.Type)
	isPlain := slices.Contains(plainOperations, n.Op) && (n.Op != "constant" || n.Type.Kind <= schema.TimestampNTZ)
	return (widens || isPlain) && !slices.ContainsFunc(n.Args, func(arg *expr.Node) bool {
		return !suitsStatistics(arg)
	})
}
