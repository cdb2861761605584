package mysql

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// firstDay is 0001-01-01 and lastDay 9999-12-31.
	firstDay, lastDay = -719_162, 2_932_896
	largestScale      = 30
)

var typeNames = map[schema.Kind]string{
	schema.Null: "longtext", schema.Boolean: "tinyint",
	schema.Byte: "tinyint", schema.Short: "smallint", schema.Int: "int", schema.Long: "bigint",
	schema.Decimal: "decimal", schema.Float: "float", schema.Double: "double",
	schema.String: "longtext", schema.Binary: "longblob",
	schema.Date: "date", schema.Timestamp: "datetime", schema.TimestampNTZ: "datetime", schema.Time: "time",
	schema.Variant: "json", schema.Array: "json", schema.Map: "json", schema.Struct: "json",
}

func (s *server) NewColumn(field schema.Field) (database.Column, error) {
	t := field.Type
	name, ok := typeNames[t.Kind]
	switch {
	case !ok:
		return database.Column{}, errors.New("MySQL has no type for an interval; cast it to BIGINT or STRING")
	case t.Kind == schema.Decimal && t.Scale > largestScale:
		return database.Column{}, fmt.Errorf(
			"MySQL keeps at most %d digits after the point; cast it to a smaller scale or to STRING", largestScale)
	case strings.EqualFold(field.Name, keyColumn):
		return database.Column{}, errors.New("ingest keeps the key under this name; choose another with AS")
	case name == "json" && !database.SurvivesDoubles(t):
		name = "longtext"
	}
	declared := declaration{dataType: name, columnType: name}
	switch {
	case t.Kind == schema.Boolean:
		declared.columnType = "boolean"
	case name == "decimal":
		declared.columnType = fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
		declared.digits, declared.scale = t.Precision, t.Scale
	case name == "datetime" || name == "time":
		declared.columnType, declared.scale = name+"(6)", 6
	case name == "longtext":
		declared.columnType = "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	}
	c := declared.column()
	c.Name = field.Name
	if c.Class == database.Text {
		c.Charset = "utf8mb4"
	}
	return c, checkName(field.Name)
}

// declaration is a column's type, as information_schema gives it.
type declaration struct {
	dataType, columnType string
	digits, scale        int
	chars, bytes         int64
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func (d declaration) isUnsigned() bool { return strings.Contains(d.columnType, " unsigned") }

func (d declaration) column() database.Column {
	c := database.Column{Class: database.Unsupported}
	switch d.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		bits := integerBits[d.dataType]
		c = database.IntegerOf(bits)
		if d.isUnsigned() {
			c.Min, c.Max = 0, database.IntegerOf(min(bits+1, 64)).Max
		}
	case "decimal":
		c = database.Column{Class: database.Decimal, Digits: d.digits, Scale: d.scale}
	case "float", "double":
		// With a scale, as in double(10,2), it would round.
		if class, ok := floatClasses[d.columnType]; ok {
			c = database.Column{Class: class, Finite: true}
		}
	case "char":
		c = database.Column{Class: database.Text, MaxChars: d.chars, Alters: database.DropsTrailingSpaces}
	case "varchar", "tinytext", "text", "mediumtext", "longtext":
		c = database.Column{Class: database.Text, MaxChars: d.chars, MaxBytes: d.bytes}
	case "binary":
		c = database.Column{Class: database.Binary, MaxBytes: d.bytes, Alters: padsTo(d.bytes)}
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		c = database.Column{Class: database.Binary, MaxBytes: d.bytes}
	case "date":
		c = database.Column{Class: database.Date, Min: firstDay, Max: lastDay}
	case "datetime":
		const first, end = firstDay * datetime.MicrosPerDay, (lastDay + 1) * datetime.MicrosPerDay
		c = database.Column{Class: database.Timestamp, Min: first, Max: end - 1, Scale: d.scale}
	case "timestamp":
		const first, end = datetime.MicrosPerSecond, (math.MaxInt32 + 1) * datetime.MicrosPerSecond
		c = database.Column{Class: database.Timestamp, Min: first, Max: end - 1, Scale: d.scale}
	case "json":
		c = database.Column{Class: database.RoundedJSON, Alters: database.RoundsJSON}
	case "enum":
		c = database.Column{Class: database.Parsed, Alters: enumOf(membersOf(d.columnType))}
	case "set":
		c = database.Column{Class: database.Parsed, Alters: setOf(membersOf(d.columnType))}
	case "time":
		c = database.Column{Class: database.Parsed, Alters: timeOf(d.scale), IsTime: true, Scale: d.scale}
	case "year":
		c = database.Column{Class: database.Parsed, Alters: year}
	}
	c.Type = d.columnType
	return c
}

var floatClasses = map[string]database.Class{"float": database.Float, "double": database.Double}
