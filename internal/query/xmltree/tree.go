// Package xmltree parses one XML document into nodes, and evaluates XPath over them. It reads no DTD, and so
// no other file.
package xmltree

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/antchfx/xpath"
)

// The kinds of node.
const (
	Element   = xpath.ElementNode
	Attribute = xpath.AttributeNode
	Text      = xpath.TextNode
	Comment   = xpath.CommentNode
)

// Node is a part of a document, or the whole.
type Node struct {
	Kind         xpath.NodeType
	Prefix, Name string
	// Value is that of an attribute, a text or a comment. Texts that touch are one node.
	Value                string
	Attributes, Children []*Node
	// Inner is what stands between an element's tags, as it was written.
	Inner []byte

	parent *Node
	// index is the node's place among its parent's attributes or children, and order that in the document.
	index, order int
}

// FullName returns the name as it was written.
func (n *Node) FullName() string {
	if n.Prefix == "" {
		return n.Name
	}
	return n.Prefix + ":" + n.Name
}

// Root returns a document's element.
func (n *Node) Root() *Node {
	for _, child := range n.Children {
		if child.Kind == Element {
			return child
		}
	}
	return nil
}

// AppendText appends all the text inside a node.
func (n *Node) AppendText(dst []byte) []byte {
	dst = append(dst, n.Value...)
	for _, child := range n.Children {
		if child.Kind != Comment {
			dst = child.AppendText(dst)
		}
	}
	return dst
}

const deepest = 1000

// builder adds nodes to the element that is open.
type builder struct {
	document []byte
	open     *Node
	// starts has the offset after the tag of each open element.
	starts []int64
	count  int
	// text has not yet been made a node.
	text []byte
}

// Parse returns a document, which keeps the bytes. They are UTF-8, whatever they declare.
func Parse(document []byte) (*Node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(document))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	b := &builder{document: document, open: &Node{Kind: xpath.RootNode}}
	for {
		start := decoder.InputOffset()
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return b.finish()
		}
		if err == nil {
			err = b.take(token, start, decoder.InputOffset())
		}
		if err != nil {
			return nil, err
		}
	}
}

func (b *builder) finish() (*Node, error) {
	if len(b.starts) > 0 {
		return nil, fmt.Errorf("<%s> is not closed", b.open.FullName())
	}
	if b.open.Root() == nil {
		return nil, errors.New("there is no element")
	}
	return b.open, nil
}

func (b *builder) add(siblings *[]*Node, n *Node) *Node {
	b.count++
	n.parent, n.index, n.order = b.open, len(*siblings), b.count
	*siblings = append(*siblings, n)
	return n
}

func (b *builder) take(token xml.Token, start, end int64) error {
	if text, isText := token.(xml.CharData); isText {
		if len(b.starts) > 0 {
			b.text = append(b.text, text...)
		} else if len(bytes.TrimSpace(text)) > 0 {
			return errors.New("there is text outside the element")
		}
		return nil
	}
	if len(b.text) > 0 {
		b.add(&b.open.Children, &Node{Kind: Text, Value: string(b.text)})
		b.text = b.text[:0]
	}
	switch token := token.(type) {
	case xml.Comment:
		b.add(&b.open.Children, &Node{Kind: Comment, Value: string(token)})
	case xml.StartElement:
		return b.begin(token, end)
	case xml.EndElement:
		last := len(b.starts) - 1
		if last < 0 || token.Name != (xml.Name{Space: b.open.Prefix, Local: b.open.Name}) {
			return fmt.Errorf("</%s> does not close the element before it", token.Name.Local)
		}
		b.open.Inner = b.document[b.starts[last]:start]
		b.open, b.starts = b.open.parent, b.starts[:last]
	}
	return nil
}

func (b *builder) begin(tag xml.StartElement, end int64) error {
	if len(b.starts) == 0 && b.open.Root() != nil {
		return errors.New("there is a second element at the top")
	}
	if len(b.starts) == deepest {
		return fmt.Errorf("it is nested over %d deep, which is the limit", deepest)
	}
	b.open = b.add(&b.open.Children, &Node{Kind: Element, Prefix: tag.Name.Space, Name: tag.Name.Local})
	b.starts = append(b.starts, end)
	for _, a := range tag.Attr {
		b.add(&b.open.Attributes, &Node{Kind: Attribute, Prefix: a.Name.Space, Name: a.Name.Local, Value: a.Value})
	}
	return nil
}
