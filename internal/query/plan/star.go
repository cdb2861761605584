package plan

import (
	"errors"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Star implements expr.Scope.
func (s scope) Star(star *sql.Star) (columns []*expr.Node, names []string, err error) {
	attributes, err := s.expand(star)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range attributes {
		if a.node == nil {
			return nil, nil, errFollows
		}
		columns = append(columns, a.node)
		names = append(names, a.name)
	}
	return columns, names, nil
}

// expand returns the columns that a * stands for.
func (s scope) expand(star *sql.Star) (columns []attribute, err error) {
	if s.input.partial {
		return nil, errFollows
	}
	attributes, err := s.starAttributes(star)
	if err != nil {
		return nil, err
	}
	for i, a := range attributes {
		attributes[i].node, _ = a.use(star.Pos) // An unknown column stays so.
		attributes[i].shadowed = false
	}
	columns, err = s.except(attributes, star.Except)
	for i := range columns {
		columns[i].table = ""
	}
	return columns, err
}

// except drops the named columns, and the named fields of those that are structs.
func (s scope) except(attributes []attribute, names []*sql.Name) (kept []attribute, err error) {
	all, dropped, inside := &relation{}, map[int]bool{}, map[int][]*sql.Name{}
	all.name(attributes...)
	var errs []error
	for _, name := range names {
		found, used := all.resolve(name.Parts)
		if len(found) == 0 && len(errs) < expr.MostMistakes {
			errs = append(errs, sql.Errorf(name.Pos, "in EXCEPT, %v",
				unknownColumn(all.missingPart(name.Parts), all.names())))
		}
		for _, i := range found {
			if used == len(name.Parts) {
				dropped[i] = true
			} else {
				inside[i] = append(inside[i], &sql.Name{Pos: name.Pos, Parts: name.Parts[used:]})
			}
		}
	}
	for i, a := range attributes {
		if len(inside[i]) > 0 && a.node != nil {
			a.node, err = s.exceptFields(a, inside[i])
			errs = append(errs, err)
		}
		if !dropped[i] {
			kept = append(kept, a)
		}
	}
	return kept, errors.Join(errs...)
}

// exceptFields builds a struct anew without some fields. As in Spark, a null struct becomes one of nulls.
func (s scope) exceptFields(whole attribute, names []*sql.Name) (*expr.Node, error) {
	if whole.node.Type.Kind != schema.Struct {
		return nil, sql.Errorf(names[0].Pos, "EXCEPT takes columns and the fields of structs, but %s is %s",
			whole.name, whole.node.Type)
	}
	fields, err := s.fieldsOf(whole.node)
	if err == nil {
		fields, err = s.except(fields, names)
	}
	if err != nil {
		return nil, err
	}
	var args []*expr.Node
	for _, field := range fields {
		args = append(args, expr.Text(field.name, whole.node.Pos), field.node)
	}
	return s.operators.Apply(whole.node.Pos, "named_struct", args...)
}

func (s scope) starAttributes(star *sql.Star) ([]attribute, error) {
	qualifier := star.Qualifier
	if len(qualifier) == 0 || len(qualifier) == 1 && s.input.hasTable(qualifier[0]) {
		return slices.DeleteFunc(slices.Clone(s.input.attributes), func(a attribute) bool {
			return a.hidden || len(qualifier) == 0 && a.shadowed ||
				len(qualifier) == 1 && !strings.EqualFold(a.table, qualifier[0])
		}), nil
	}
	whole, err := s.bind(&sql.Name{Pos: star.Pos, Parts: qualifier})
	if err != nil {
		return nil, err
	}
	if whole.Type.Kind != schema.Struct {
		return nil, sql.Errorf(star.Pos, ".* needs a table or a struct, but %s is %s",
			strings.Join(qualifier, "."), whole.Type)
	}
	return s.fieldsOf(whole)
}

func (s scope) fieldsOf(whole *expr.Node) (attributes []attribute, err error) {
	attributes = make([]attribute, len(whole.Type.Fields))
	for i, field := range whole.Type.Fields {
		attributes[i].name = field.Name
		if attributes[i].node, err = s.operators.Field(whole, field.Name); err != nil {
			return nil, err
		}
	}
	return attributes, nil
}
