package xmltree

import (
	"strings"
	"testing"
)

func TestWhatIsNotOneDocumentIsRefused(t *testing.T) {
	tooDeep := strings.Repeat("<a>", deepest+1) + strings.Repeat("</a>", deepest+1)
	withEntity := `<!DOCTYPE a [<!ENTITY e SYSTEM "tree.go">]><a>&e;</a>`
	for _, text := range []string{"", "x", "<a>", "<a></b>", "</a>", "<a/><b/>", "<a/>x", tooDeep, withEntity} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%.40q was parsed", text)
		}
	}
}

// FuzzPath checks that an element's text is what XPath gives for it, and that no path panics.
func FuzzPath(f *testing.F) {
	f.Add(`<a k="1">x<!--c--><b>2</b><![CDATA[<]]></a>`, "sum(//b) + a/@k")
	f.Fuzz(func(t *testing.T, text, expression string) {
		document, err := Parse([]byte(text))
		if err != nil {
			return
		}
		if path, err := CompilePath(expression); err == nil {
			_, _ = path.Evaluate(document)
		}
		root, _ := CompilePath("/*")
		result, err := root.Evaluate(document)
		if want := string(document.Root().AppendText(nil)); err != nil || result.Text != want {
			t.Errorf("%q gives %q and %v, want %q", text, result.Text, err, want)
		}
	})
}
