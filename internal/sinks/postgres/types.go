package postgres

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/value/schema"
)

// Postgres counts time from 2000, and Spark from 1970.
const (
	epochDays   = 10_957
	epochMicros = epochDays * microsPerDay

	microsPerDay = 86_400_000_000
	// firstDay is in 4714 BC, and lastDay in the year 5874897.
	firstDay, lastDay = -2_440_588, 2_145_042_905
)

type sqlType struct {
	name string
	oid  uint32
}

// sqlTypes are both the columns of a new table and the form in which values are copied.
var sqlTypes = map[schema.Kind]sqlType{
	schema.Null:              {"text", pgtype.TextOID},
	schema.Boolean:           {"boolean", pgtype.BoolOID},
	schema.Byte:              {"smallint", pgtype.Int2OID},
	schema.Short:             {"smallint", pgtype.Int2OID},
	schema.Int:               {"integer", pgtype.Int4OID},
	schema.Long:              {"bigint", pgtype.Int8OID},
	schema.Decimal:           {"numeric", pgtype.NumericOID},
	schema.Float:             {"real", pgtype.Float4OID},
	schema.Double:            {"double precision", pgtype.Float8OID},
	schema.String:            {"text", pgtype.TextOID},
	schema.Binary:            {"bytea", pgtype.ByteaOID},
	schema.Date:              {"date", pgtype.DateOID},
	schema.Timestamp:         {"timestamptz", pgtype.TimestamptzOID},
	schema.TimestampNTZ:      {"timestamp", pgtype.TimestampOID},
	schema.Time:              {"time", pgtype.TimeOID},
	schema.DayTimeInterval:   {"interval", pgtype.IntervalOID},
	schema.YearMonthInterval: {"interval", pgtype.IntervalOID},
	schema.Variant:           {"jsonb", pgtype.JSONBOID},
	schema.Array:             {"jsonb", pgtype.JSONBOID},
	schema.Map:               {"jsonb", pgtype.JSONBOID},
	schema.Struct:            {"jsonb", pgtype.JSONBOID},
}

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func (s *server) NewColumn(field schema.Field) (database.Column, error) {
	t := sqlTypes[field.Type.Kind]
	c := columnOf(t.oid, noModifier)
	c.Name, c.Type = field.Name, t.name
	if field.Type.Kind == schema.Decimal {
		c.Type = fmt.Sprintf("numeric(%d,%d)", field.Type.Precision, field.Type.Scale)
	}
	if field.Name == "" || slices.Contains(systemColumns, field.Name) {
		return c, errors.New("no column in Postgres can have this name; choose another with AS")
	}
	return c, checkName(field.Name)
}

const noModifier = -1

// columnOf reads a type's limits from its modifier, as pg_attribute stores it.
func columnOf(oid uint32, modifier int) database.Column {
	const header = 4 // What Postgres adds to the modifier of a type of variable length.
	switch oid {
	case pgtype.Int2OID:
		return database.IntegerOf(16)
	case pgtype.Int4OID:
		return database.IntegerOf(32)
	case pgtype.Int8OID:
		return database.IntegerOf(64)
	case pgtype.NumericOID:
		if modifier == noModifier {
			return database.Column{Class: database.Decimal}
		}
		// The scale is the low 11 bits, with a sign.
		digits, scale := (modifier-header)>>16, int(int16((modifier-header)<<5)>>5)
		return database.Column{Class: database.Decimal, Digits: digits, Scale: scale}
	case pgtype.TextOID, pgtype.VarcharOID:
		return database.Column{Class: database.Text, MaxChars: int64(max(modifier-header, 0))}
	case pgtype.BPCharOID:
		length := int64(max(modifier-header, 0))
		return database.Column{Class: database.Text, MaxChars: length, Alters: database.DropsTrailingSpaces}
	case pgtype.NameOID:
		return database.Column{Class: database.Text, MaxBytes: longestName}
	case pgtype.QCharOID:
		return database.Column{Class: database.Text, MaxBytes: 1}
	case pgtype.JSONBOID:
		return database.Column{Class: database.JSON, Alters: database.DropsRepeatedNames}
	case pgtype.DateOID:
		return database.Column{Class: database.Date, Min: firstDay, Max: lastDay}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		if modifier == noModifier {
			modifier = 6
		}
		const first = firstDay * microsPerDay
		return database.Column{Class: database.Timestamp, Min: first, Max: math.MaxInt64, Scale: modifier}
	case pgtype.TimeOID:
		if modifier == noModifier {
			modifier = schema.TimeDigits
		}
		return database.Column{Class: database.Parsed, IsTime: true, Scale: modifier}
	case pgtype.IntervalOID:
		if modifier != noModifier {
			return database.Column{Class: database.Parsed} // It would round.
		}
	}
	return database.Column{Class: plainClasses[oid]}
}

var plainClasses = map[uint32]database.Class{
	pgtype.BoolOID: database.Boolean, pgtype.Float4OID: database.Float, pgtype.Float8OID: database.Double,
	pgtype.ByteaOID: database.Binary, pgtype.IntervalOID: database.Interval, pgtype.JSONOID: database.JSON,
}

// moneyOID is a type that the driver does not name.
const moneyOID = 790

// digitDroppers are the types whose parsers round, or ignore a part such as a date or a zone, without a word.
var digitDroppers = []uint32{
	moneyOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID,
	pgtype.TimestampOID, pgtype.DaterangeOID, pgtype.TsrangeOID, pgtype.DatemultirangeOID, pgtype.TsmultirangeOID,
}

// baseType is what is left of a column's type beneath its domains and its array.
type baseType struct {
	oid      uint32
	modifier int
	// name is the type's without the modifier.
	name                           string
	isArray, isComposite, isString bool
}

func (b baseType) column() database.Column {
	c := columnOf(b.oid, b.modifier)
	if c.Class == database.Parsed && b.isString {
		c.Class = database.Text // An extension's, such as citext.
	}
	var unlimited string
	switch {
	case b.oid == pgtype.NameOID || b.oid == pgtype.QCharOID:
		unlimited = "text"
	case b.modifier != noModifier:
		unlimited = b.name
	}
	if b.isArray {
		c = database.Column{Class: database.Array, Element: new(c)}
		if unlimited != "" {
			unlimited += "[]"
		}
	}
	c.Unlimited = unlimited
	c.DropsDigits = b.isComposite || slices.Contains(digitDroppers, b.oid)
	return c
}
