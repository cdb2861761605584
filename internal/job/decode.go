package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
)

// decoder fills a Job from YAML by the tags of its fields, and goes on past a
// mistake so that all are reported at once.
type decoder struct {
	*file
	anchors map[string]ast.Node
	offline bool
}

func (d *decoder) reportAt(at place, err error) {
	d.problems = append(d.problems, &problem{file: d.name, at: at, err: err})
}

func (d *decoder) report(key, format string, args ...any) {
	d.reportAt(d.placeOf(key), fmt.Errorf(format, args...))
}

func placeOfNode(node ast.Node) place {
	position := node.GetToken().Position
	return place{position.Line, position.Column}
}

// resolve looks through anchors, aliases and tags.
func (d *decoder) resolve(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.AnchorNode:
		value := d.resolve(n.Value)
		d.anchors[n.Name.String()] = value
		return value
	case *ast.TagNode:
		return d.resolve(n.Value)
	case *ast.AliasNode:
		if target, ok := d.anchors[n.Value.String()]; ok {
			return target
		}
	}
	return node
}

// pairs calls visit with each key of a mapping that has a value.
func (d *decoder) pairs(section string, node ast.Node, visit func(name, key string, value ast.Node)) {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		d.report(section, `%s must hold keys, each as "key: value" on a line of its own`, cmp.Or(section, "a job file"))
		return
	}
	for _, pair := range mapping.Values {
		name := pair.Key.GetToken().Value
		key := strings.TrimPrefix(section+"."+name, ".")
		d.entries[key] = entry{key: placeOfNode(pair.Key)}
		visit(name, key, d.resolve(pair.Value))
	}
}

// keyedFields lists the fields that a section of type t takes.
func keyedFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t),
		func(f reflect.StructField) bool { return f.Tag.Get("key") == "" })
}

func (d *decoder) section(section string, node ast.Node, target reflect.Value) {
	fields := keyedFields(target.Type())
	d.pairs(section, node, func(name, key string, value ast.Node) {
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("key") == name })
		switch {
		case i < 0:
			d.report(key, "unknown key %q%s", key, unknownKeyHint(name, fields))
		case value.Type() == ast.NullType:
			d.report(key, "%s has no value; give it one, indent its keys under it, or remove the line", key)
		default:
			d.value(key, value, target.FieldByIndex(fields[i].Index), fields[i].Tag)
		}
	})
	for _, field := range fields {
		types := strings.Fields(field.Tag.Get("for"))
		key := section + "." + field.Tag.Get("key")
		if len(types) == 0 || !d.has(key) {
			continue
		}
		if kind := target.FieldByName("Type").String(); kind != "" && !slices.Contains(types, kind) {
			d.report(key, "%s does not apply to type %s, only to %s; remove it", key, kind, strings.Join(types, ", "))
		}
	}
}

// unknownKeyHint names the nearest spelling, or the section that a wrongly indented key belongs to.
func unknownKeyHint(name string, fields []reflect.StructField) string {
	hasKey := func(t reflect.Type) bool {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return t.Kind() == reflect.Struct &&
			slices.ContainsFunc(keyedFields(t), func(f reflect.StructField) bool { return f.Tag.Get("key") == name })
	}
	if hasKey(reflect.TypeFor[document]()) {
		return "; it belongs at the top level, without indentation"
	}
	var names, homes []string
	for _, field := range fields {
		names = append(names, field.Tag.Get("key"))
		if hasKey(field.Type) {
			homes = append(homes, field.Tag.Get("key"))
		}
	}
	if len(homes) > 0 {
		return "; indent it under " + strings.Join(homes, " or ")
	}
	return suggest.Hint(name, names)
}

func (d *decoder) value(key string, node ast.Node, target reflect.Value, tag reflect.StructTag) {
	_, isMapping := node.(*ast.MappingNode)
	switch t := target.Type(); {
	case t == reflect.TypeFor[*time.Location](), t == reflect.TypeFor[Trigger]():
		d.scalar(key, node, target, tag)
	case t == reflect.TypeFor[*spec.TLS]() && !isMapping:
		var on bool
		d.scalar(key, node, reflect.ValueOf(&on).Elem(), tag)
		if on {
			target.Set(reflect.ValueOf(&spec.TLS{}))
		}
	case t == reflect.TypeFor[spec.Text]() && isMapping:
		d.mappingAsJSON(key, node, target)
	case t == reflect.TypeFor[*View]() && !isMapping:
		query, _ := d.text(key, node)
		target.Set(reflect.ValueOf(&View{SQL: SQL{Query: query, QueryKey: key}}))
	case t == reflect.TypeFor[Tests]():
		target.Set(reflect.ValueOf(d.tests(key, node)))
	case t == reflect.TypeFor[*Output]():
		target.Set(reflect.ValueOf(new(newOutput())))
		d.section(key, node, target.Elem())
	case t.Kind() == reflect.Pointer:
		target.Set(reflect.New(t.Elem()))
		d.value(key, node, target.Elem(), tag)
	case t.Kind() == reflect.Struct:
		d.section(key, node, target)
	case t.Kind() == reflect.Map:
		target.Set(reflect.MakeMap(t))
		d.pairs(key, node, func(name, key string, value ast.Node) {
			element := reflect.New(t.Elem()).Elem()
			d.value(key, value, element, "")
			target.SetMapIndex(reflect.ValueOf(name), element)
		})
	case t.Kind() == reflect.Slice:
		target.Set(reflect.ValueOf(d.list(key, node)))
	default:
		d.scalar(key, node, target, tag)
	}
}

func (d *decoder) mappingAsJSON(key string, node ast.Node, target reflect.Value) {
	if len(ast.Filter(ast.AliasType, node)) > 0 {
		d.report(key, "%s cannot hold aliases; write the values out", key)
		return
	}
	converted, err := yaml.YAMLToJSON([]byte(node.String()))
	if err != nil {
		d.report(key, "%s: %v", key, err)
	}
	target.SetString(strings.TrimSpace(string(converted)))
}

// list also takes one value with commas, which is how Spark and variables give lists.
func (d *decoder) list(key string, node ast.Node) []string {
	items := []string{}
	if sequence, ok := node.(*ast.SequenceNode); ok {
		for _, item := range sequence.Values {
			if text, ok := d.text(key, d.resolve(item)); ok {
				items = append(items, text)
			}
		}
	} else if text, ok := d.text(key, node); ok {
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	if slices.Contains(items, "") {
		d.report(key, "%s has an empty entry; remove it", key)
	}
	return items
}

// text returns a scalar as it was typed, so that 007 and 1.10 stay what they are.
func (d *decoder) text(key string, node ast.Node) (string, bool) {
	e := d.entries[key]
	e.value = placeOfNode(node)
	switch n := node.(type) {
	case *ast.LiteralNode:
		e.written, e.value = n.Value.Value, place{e.value.line + 1, 1}
	case *ast.StringNode:
		e.written = n.Value
	case *ast.NullNode:
	case *ast.MappingNode, *ast.SequenceNode, *ast.AliasNode:
		d.report(key, `%s takes one value; put it in quotes, or after "|" on lines of its own, if it holds ": ", "[",`+
			` "{" or "*"`, key)
		return "", false
	default:
		e.written = node.GetToken().Value
	}
	return d.expandEntry(key, e)
}

// expandEntry fills in the variables of a value, and remembers it under key.
func (d *decoder) expandEntry(key string, e entry) (string, bool) {
	text, expansions, err := expand(e.written, d.folder)
	if errors.Is(err, errUnset) && d.offline && isConnectionKey(key) {
		text, err = e.written, nil
	}
	if err != nil {
		d.report(key, "%s: %v", key, err)
		return "", false
	}
	for _, x := range expansions {
		if x.isExternal && isSQLKey(key) {
			d.secrets = append(d.secrets, x)
		}
	}
	e.expanded, e.expansions, e.items = text, expansions, append(e.items, e.written)
	d.entries[key] = e
	return text, true
}

func (d *decoder) scalar(key string, node ast.Node, target reflect.Value, tag reflect.StructTag) {
	text, ok := d.text(key, node)
	if !ok {
		return
	}
	if choices := strings.Fields(tag.Get("one_of")); len(choices) > 0 {
		text = strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(choices, text) {
			d.report(key, "%s cannot be %q%s", key, text, suggest.Hint(text, choices))
			return
		}
	}
	if tag.Get("path") == "local" && text != "" {
		text = d.localPath(key, text)
	}
	if err := cmp.Or(assign(target, text), checkBounds(target, tag)); err != nil {
		d.report(key, "%s: %v", key, err)
	}
}

func assign(target reflect.Value, text string) (err error) {
	trimmed := strings.TrimSpace(text)
	switch p := target.Addr().Interface().(type) {
	case *time.Duration:
		*p, err = ParseDuration(trimmed)
	case *Trigger:
		*p, err = parseTrigger(trimmed)
	case *spec.Size:
		*p, err = parseSize(trimmed)
	case **time.Location:
		*p, err = parseZone(trimmed, os.DirFS("/usr/share/zoneinfo"))
	case *bool:
		*p, err = parseBool(trimmed)
	case *float64:
		*p, err = parseFloat(trimmed)
	case *int, *int64:
		var n int64
		n, err = parseInt(trimmed)
		target.SetInt(n)
	default:
		target.SetString(text)
	}
	return err
}

func checkBounds(value reflect.Value, tag reflect.StructTag) error {
	if !value.CanInt() && !value.CanFloat() {
		return nil
	}
	number := value.Convert(reflect.TypeFor[float64]()).Float()
	if least, err := strconv.ParseFloat(tag.Get("min"), 64); err == nil && number < least {
		return errors.New("it must be at least " + tag.Get("min"))
	}
	if most, err := strconv.ParseFloat(tag.Get("max"), 64); err == nil && number > most {
		return errors.New("it must be at most " + tag.Get("max"))
	}
	return nil
}
