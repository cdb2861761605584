// Package sql parses Spark SQL queries, expressions, types and DDL schemas.
package sql

import "fmt"

// Pos is a byte offset into the text that was parsed.
type Pos int

// Position makes every node that embeds a Pos an Expr or a Relation.
func (p Pos) Position() Pos { return p }

// Expr is an expression as written.
type Expr interface{ Position() Pos }

// Error is a mistake at one place in SQL text, whether of syntax or of meaning.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error at pos.
func Errorf(pos Pos, format string, args ...any) error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}
