//go:build integration

// Package mirror tests jobs that follow a database through Debezium, or a Delta table through its changes.
package mirror

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// column is one of the table orders.
type column struct {
	name, stored, declared string
	// shown is the SQL, with %s for the name, that gives a value as the test prints those of a Delta table.
	shown string
	// literal draws a value.
	literal func(*rand.Rand) string
}

func oneOf(literals ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return literals[r.IntN(len(literals))] }
}

func money(r *rand.Rand) string {
	return oneOf("-0.01", "1.28", "-26588.24", fmt.Sprintf("%d.%02d", r.IntN(20000)-5000, r.IntN(100)))(r)
}

// largeOr is at times so long that Postgres stores it out of line.
func largeOr(small, large string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return fmt.Sprintf(oneOf(small, large)(r), r.IntN(1000)) }
}

var (
	fineTimes = oneOf("'1969-12-31 23:59:59.9985'", "'2025-03-30 02:30:00.000001'", "'1500-02-28 00:00:00'", "NULL")
	times     = oneOf("'1969-12-31 23:59:58.5'", "'2025-03-01 10:00:00.123'", "NULL")
	days      = oneOf("'1969-12-31'", "'2024-02-29'", "'1600-01-01'", "NULL")
)

const (
	postgresTime = `to_char(least(greatest(%s, '0001-01-01'), '9999-12-31 23:59:59.999'), 'YYYY-MM-DD"T"HH24:MI:SS.US')`
	mysqlTime    = `date_format(%s, '%%Y-%%m-%%dT%%H:%%i:%%s.%%f')`
)

// clamped shows a time with Postgres's infinities as the ends of the years 1 to 9999.
func clamped(suffix string) string {
	return "CASE WHEN %[1]s IS NOT NULL THEN " + strings.Replace(postgresTime, "%s", "%[1]s", 1) + suffix + " END"
}

var orderColumns = map[string][]column{
	"postgres": {
		{"amount", "numeric(12,2)", "DECIMAL(12,2)", "%s", money},
		{"note", "text NOT NULL", "STRING", "%s", largeOr(`'é"%d'`, "repeat('n%d', 1500)")},
		{"picture", "bytea", "BINARY", `translate(encode(%s, 'base64'), E'\n', '')`,
			largeOr(`'\x00ff'::bytea || '%d'`, "convert_to(repeat('p%d', 1500), 'UTF8')")},
		{"tags", "text[]", "ARRAY<STRING>", "to_json(%s)", largeOr("ARRAY['%d', NULL]", "ARRAY[repeat('t%d', 1500)]")},
		{"counts", "int[]", "ARRAY<INT>", "to_json(%s)", largeOr("ARRAY[%d]", "array_fill(%d, ARRAY[700])")},
		{"doc", "jsonb", "STRING", "%s", largeOr(`'{"a": %d}'`, "to_jsonb(repeat('d%d', 1500))")},
		{"rate", "numeric", "DECIMAL(20,5)", "%s::numeric(20,5)", oneOf("-0.00001", "12.5", "1e9", "NULL")},
		{"placed", "timestamp", "TIMESTAMP_NTZ", clamped(""), fineTimes},
		{"due", "timestamp(3)", "TIMESTAMP_NTZ", clamped(""), times},
		{"expires", "timestamp", "TIMESTAMP_NTZ", clamped(""), oneOf("'infinity'", "'-infinity'", "'2030-01-01'")},
		{"paid", "timestamptz", "TIMESTAMP", clamped(" || 'Z'"),
			oneOf("'1969-12-31 23:59:59.25+02'", "'2025-03-01 10:00:00.000001Z'", "'infinity'", "NULL")},
		{"day", "date", "DATE", "to_char(%s, 'YYYY-MM-DD')", days},
		{"last_day", "date", "DATE", "to_char(least(greatest(%s, '0001-01-01'), '9999-12-31'), 'YYYY-MM-DD')",
			oneOf("'infinity'", "'-infinity'", "'2030-01-01'")},
		{"gift", "boolean", "BOOLEAN", "%s::text", oneOf("true", "false", "NULL")},
		{"weight", "float8", "DOUBLE", "%s", oneOf("0.1", "-2.5", "'NaN'", "NULL")},
		{"token", "uuid", "STRING", "%s", oneOf("gen_random_uuid()", "NULL")},
	},
	"mysql": {
		{"amount", "decimal(12,2)", "DECIMAL(12,2)", "%s", money},
		{"note", "text NOT NULL", "STRING", "%s", largeOr(`'é"%d'`, "repeat('n%d', 1500)")},
		{"picture", "varbinary(20)", "BINARY", "to_base64(%s)", oneOf("x'00ff'", "x''", "NULL")},
		{"wide", "decimal(38,10)", "DECIMAL(38,10)", "%s",
			oneOf("-9999999999999999999999999999.9999999999", "1.0000000001", "NULL")},
		{"placed", "datetime(6)", "TIMESTAMP_NTZ", mysqlTime, fineTimes},
		{"due", "datetime(3)", "TIMESTAMP_NTZ", mysqlTime, times},
		{"paid", "timestamp(6) NULL", "TIMESTAMP", "concat(" + mysqlTime + ", 'Z')",
			oneOf("'2025-03-01 10:00:00.000001'", "NULL")},
		{"day", "date", "DATE", "%s", days},
		{"gift", "boolean", "BOOLEAN", "elt(%s + 1, 'false', 'true')", oneOf("true", "false", "NULL")},
		{"weight", "double", "DOUBLE", "%s", oneOf("0.1", "-2.5", "NULL")},
		{"size", "enum('s','m') DEFAULT 's'", "STRING", "%s", oneOf("'s'", "'m'", "NULL")},
	},
}

// shop is a database with customers and their orders. A trigger keeps every version of an order.
type shop struct {
	*rig.Database
	t       *testing.T
	columns []column
	// revision numbers the statements, so that each leaves a version of its own.
	revision atomic.Int64
	// keys is how many an order may have.
	keys int
}

const customerCount = 12

var auditTriggers = map[string]string{
	"postgres": `CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN INSERT INTO audit VALUES (NEW.id, NEW.revision, NEW.amount,
			left(encode(sha256(convert_to(NEW.note, ''UTF8'')), ''hex''), 32)); RETURN NULL; END';
		CREATE TRIGGER audit AFTER INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION audit()`,
	"mysql": `CREATE TRIGGER added AFTER INSERT ON orders FOR EACH ROW
			INSERT INTO audit VALUES (NEW.id, NEW.revision, NEW.amount, left(sha2(NEW.note, 256), 32));
		CREATE TRIGGER changed AFTER UPDATE ON orders FOR EACH ROW
			INSERT INTO audit VALUES (NEW.id, NEW.revision, NEW.amount, left(sha2(NEW.note, 256), 32))`,
}

func newShop(t *testing.T, kind string, keys int) *shop {
	s := &shop{Database: rig.SharedLogged(t, kind).NewDatabase(t), t: t, columns: orderColumns[kind], keys: keys}
	s.SetMaxIdleConns(4)
	definitions := []string{"id int PRIMARY KEY", "revision bigint NOT NULL", "customer int NOT NULL"}
	for _, c := range s.columns {
		definitions = append(definitions, c.name+" "+c.stored)
	}
	s.Run(t, "CREATE TABLE orders ("+strings.Join(definitions, ", ")+");"+
		"CREATE TABLE customers (id int PRIMARY KEY, region varchar(9));"+
		"CREATE TABLE audit (id int, revision bigint, amount decimal(12,2), note varchar(32));"+auditTriggers[kind])
	if kind == "postgres" {
		for _, name := range []string{"note", "picture", "tags", "counts", "doc"} {
			s.Run(t, "ALTER TABLE orders ALTER "+name+" SET STORAGE EXTERNAL")
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for id := range keys / 3 {
		s.Run(t, s.insert(random, id))
	}
	for id := range customerCount {
		s.Run(t, fmt.Sprintf("INSERT INTO customers VALUES (%d, 'r%d')", id, id%3))
	}
	return s
}

func (s *shop) insert(r *rand.Rand, id int) string {
	values := []string{fmt.Sprintf("%d, %d, %d", id, s.revision.Add(1), r.IntN(customerCount))}
	for _, c := range s.columns {
		values = append(values, c.literal(r))
	}
	return "INSERT INTO orders VALUES (" + strings.Join(values, ", ") + ")"
}

// statement draws one, which may fail for a key that is taken.
func (s *shop) statement(r *rand.Rand) string {
	id := r.IntN(s.keys)
	customer := r.IntN(customerCount)
	c := s.columns[r.IntN(len(s.columns))]
	update := fmt.Sprintf("UPDATE orders SET revision = %d, ", s.revision.Add(1))
	switch draw := r.IntN(20); {
	case draw < 5:
		return s.insert(r, id)
	case draw < 10:
		return update + fmt.Sprintf("%s = %s WHERE id = %d", c.name, c.literal(r), id)
	case draw < 12:
		return update + fmt.Sprintf("amount = %s, customer = %d WHERE id BETWEEN %d AND %[3]d + 3",
			money(r), customer, id)
	case draw < 14:
		return update + fmt.Sprintf("id = %d WHERE id = %d", r.IntN(s.keys), id)
	case draw < 16:
		return fmt.Sprintf("DELETE FROM orders WHERE id = %d", id)
	case draw < 17:
		return fmt.Sprintf("DELETE FROM customers WHERE id = %d", customer)
	case draw < 19:
		return fmt.Sprintf("INSERT INTO customers VALUES (%d, 'r%d')", customer, r.IntN(4))
	default:
		return fmt.Sprintf("UPDATE customers SET region = 'r%d' WHERE id = %d", r.IntN(4), customer)
	}
}

// transact runs a few statements, and mostly commits them. One that fails, for a key or a deadlock, ends them all.
func (s *shop) transact(r *rand.Rand) (committed bool) {
	tx, err := s.BeginTx(s.t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return false
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	for range 1 + r.IntN(4) {
		if _, err := tx.ExecContext(s.t.Context(), s.statement(r)); err != nil {
			return false
		}
		time.Sleep(time.Duration(r.IntN(10)) * time.Millisecond) // So that transactions overlap.
	}
	return r.IntN(10) > 0 && tx.Commit() == nil
}

// answers are the rows that a job's outputs must hold, by their names.
type answers map[string][]string

func (s *shop) answers() answers {
	shown := []string{"id", "revision", "customer"}
	for _, c := range s.columns {
		shown = append(shown, fmt.Sprintf(c.shown, c.name))
	}
	return answers{
		"mirror": s.Lines(s.t, "SELECT "+strings.Join(shown, ", ")+" FROM orders"),
		"revenue": s.Lines(s.t, "SELECT region, count(*), sum(amount), min(amount) "+
			"FROM orders o JOIN customers c ON c.id = o.customer GROUP BY region"),
		"history": s.Lines(s.t, "SELECT id, revision, amount, note, "+
			"CASE WHEN (id, revision) IN (SELECT id, revision FROM orders) "+
			"THEN 'current' ELSE 'closed' END FROM audit"),
	}
}

// declared is the schema of orders in a job.
func declared(kind string) string {
	columns := []string{"id INT", "revision BIGINT", "customer INT"}
	for _, c := range orderColumns[kind] {
		columns = append(columns, c.name+" "+c.declared)
	}
	return strings.Join(columns, ", ")
}
