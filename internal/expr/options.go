package expr

import (
	"fmt"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/datetime"
)

// formatOptions are the settings that the JSON and CSV functions share. Nil patterns are the defaults.
type formatOptions struct {
	zone                 *time.Location
	timestamp, ntz, date *datetime.Pattern
	failFast             bool
}

// readOptions gives set each entry of the map at the given place, if there is one.
func readOptions(n *Node, arg int, set func(name, value string) error) error {
	if arg == len(n.Args) {
		return nil
	}
	options := n.Args[arg].value
	if options == nil {
		return fmt.Errorf("the options of %s must be a constant map(…)", n.Op)
	}
	for i := range options.Children[0].Len {
		if err := set(string(options.Children[0].BytesAt(i)), string(options.Children[1].BytesAt(i))); err != nil {
			return err
		}
	}
	return nil
}

// set takes one option. others names those that the caller has dealt with.
func (o *formatOptions) set(name, value, others string) (err error) {
	switch strings.ToLower(name) {
	case "timezone":
		o.zone, err = datetime.LoadZone(value)
	case "timestampformat":
		o.timestamp, err = datetime.CompilePattern(value)
	case "timestampntzformat":
		o.ntz, err = datetime.CompilePattern(value)
	case "dateformat":
		o.date, err = datetime.CompilePattern(value)
	case "mode":
		if o.failFast = strings.EqualFold(value, "FAILFAST"); !o.failFast && !strings.EqualFold(value, "PERMISSIVE") {
			err = fmt.Errorf("the mode is PERMISSIVE or FAILFAST, not %q", value)
		}
	default:
		err = fmt.Errorf("the option %q is not supported: there are %s, mode, timestampFormat, timestampNTZFormat, dateFormat and timeZone", name, others)
	}
	return err
}
