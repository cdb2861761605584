package schema

import (
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// arrowVariant is binary in which each row is a variant's metadata and then its value. It is registered,
// so that the type comes back from an Arrow stream.
var arrowVariant = func() *variantType {
	t := &variantType{arrow.ExtensionBase{Storage: arrow.BinaryTypes.Binary}}
	_ = arrow.RegisterExtensionType(t) // Only this package has the name.
	return t
}()

type variantType struct{ arrow.ExtensionBase }

type variantArray struct{ array.ExtensionArrayBase }

func (*variantType) ExtensionName() string   { return "ingest.variant" }
func (*variantType) ArrayType() reflect.Type { return reflect.TypeFor[variantArray]() }
func (*variantType) Serialize() string       { return "" }

func (t *variantType) Deserialize(arrow.DataType, string) (arrow.ExtensionType, error) { return t, nil }

func (t *variantType) ExtensionEquals(other arrow.ExtensionType) bool {
	return other.ExtensionName() == t.ExtensionName()
}
