package xmltree

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/antchfx/xpath"
)

// Path is a compiled XPath expression, for one goroutine at a time.
type Path struct{ compiled *xpath.Expr }

// CompilePath prepares an expression.
func CompilePath(text string) (Path, error) {
	compiled, err := xpath.Compile(text)
	if err != nil {
		return Path{}, fmt.Errorf("%.80q is not an XPath expression: %w", text, err)
	}
	return Path{compiled}, nil
}

// Result is a value of XPath in each of its types.
type Result struct {
	// Nodes are in the document's order. HasNodes is false for a number, a string or a boolean.
	Nodes    []*Node
	HasNodes bool
	Text     string
	Number   float64
	Truth    bool
}

// Evaluate applies the path to a document.
func (p Path) Evaluate(document *Node) (result Result, err error) {
	defer func() {
		// This is how the library reports an argument of the wrong type.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the XPath expression %.80q fails: %v", p.compiled, problem)
		}
	}()
	switch value := p.compiled.Evaluate(&navigator{document, document}).(type) {
	case *xpath.NodeIterator:
		return ofNodes(value), nil
	case float64:
		text := strings.Replace(strconv.FormatFloat(value+0, 'f', -1, 64), "Inf", "Infinity", 1)
		return Result{Text: strings.TrimPrefix(text, "+"), Number: value, Truth: value != 0 && !math.IsNaN(value)}, nil
	case bool:
		if value {
			return Result{Text: "true", Number: 1, Truth: true}, nil
		}
		return Result{Text: "false"}, nil
	default:
		return ofText(fmt.Sprint(value)), nil
	}
}

var numberForm = regexp.MustCompile(`^\s*(-?(?:\d+\.?\d*|\.\d+))\s*$`)

func ofText(text string) Result {
	result := Result{Text: text, Number: math.NaN(), Truth: text != ""}
	if parts := numberForm.FindStringSubmatch(text); parts != nil {
		result.Number, _ = strconv.ParseFloat(parts[1], 64) // One that is too large is infinite.
	}
	return result
}

func ofNodes(found *xpath.NodeIterator) Result {
	var nodes []*Node
	for found.MoveNext() {
		nodes = append(nodes, found.Current().(*navigator).node)
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return a.order - b.order })
	result := ofText("")
	if len(nodes) > 0 {
		result = ofText(string(nodes[0].AppendText(nil)))
	}
	result.Nodes = slices.Compact(nodes)
	result.HasNodes = true
	result.Truth = len(nodes) > 0
	return result
}

// navigator is the library's cursor.
type navigator struct{ document, node *Node }

func (n *navigator) NodeType() xpath.NodeType { return n.node.Kind }

func (n *navigator) LocalName() string { return n.node.Name }

// Prefix is always empty, since Spark finds a name by its local part.
func (*navigator) Prefix() string { return "" }

func (n *navigator) Value() string { return string(n.node.AppendText(nil)) }

func (n *navigator) Copy() xpath.NodeNavigator { return &navigator{n.document, n.node} }

func (n *navigator) MoveToRoot() { n.node = n.document }

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	*n = *other.(*navigator)
	return true
}

func (n *navigator) moveAmong(nodes []*Node, index int) bool {
	if index < 0 || index >= len(nodes) {
		return false
	}
	n.node = nodes[index]
	return true
}

func (n *navigator) MoveToParent() bool {
	return n.node.parent != nil && n.moveAmong([]*Node{n.node.parent}, 0)
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.node.Kind == Attribute {
		return n.moveAmong(n.node.parent.Attributes, n.node.index+1)
	}
	return n.moveAmong(n.node.Attributes, 0)
}

func (n *navigator) MoveToChild() bool { return n.moveAmong(n.node.Children, 0) }

func (n *navigator) moveToSibling(index int) bool {
	return n.node.parent != nil && n.node.Kind != Attribute && n.moveAmong(n.node.parent.Children, index)
}

func (n *navigator) MoveToFirst() bool { return n.node.index > 0 && n.moveToSibling(0) }

func (n *navigator) MoveToNext() bool { return n.moveToSibling(n.node.index + 1) }

func (n *navigator) MoveToPrevious() bool { return n.moveToSibling(n.node.index - 1) }
