package catalog

import (
	"strings"

	"github.com/tidwall/gjson"
)

// definition is what a table's log says of its columns.
type definition struct {
	// schema is Delta's JSON.
	schema      string
	partitionBy []string
}

func (d definition) fields() []gjson.Result { return gjson.Get(d.schema, "fields").Array() }

// sparkTypes and hiveTypes are the SQL names that differ from Delta's.
var (
	sparkTypes = map[string]string{"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
	hiveTypes  = map[string]string{
		"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint",
		"timestamp_ntz": "timestamp", "variant": "struct<metadata:binary,value:binary>",
	}
)

// typeText writes one of Delta's types as a catalog shows it: array<struct<id:bigint>>.
func typeText(t gjson.Result, names map[string]string) string {
	switch t.Get("type").Str {
	case "array":
		return "array<" + typeText(t.Get("elementType"), names) + ">"
	case "map":
		return "map<" + typeText(t.Get("keyType"), names) + "," + typeText(t.Get("valueType"), names) + ">"
	case "struct":
		var fields []string
		for _, field := range t.Get("fields").Array() {
			fields = append(fields, field.Get("name").Str+":"+typeText(field.Get("type"), names))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	if name, differs := names[t.Str]; differs {
		return name
	}
	return t.Str
}

// isSameColumn ignores letter case, as the catalogs do.
func isSameColumn(field gjson.Result, names map[string]string, name, text string) bool {
	return strings.EqualFold(field.Get("name").Str, name) && strings.EqualFold(typeText(field.Get("type"), names), text)
}
