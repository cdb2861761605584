package txlog

import (
	"errors"
	"fmt"
	"reflect"
)

// ErrConflict means that another commit has made a transaction's plan wrong.
var ErrConflict = errors.New("another writer changed the table")

// conflict judges whether tx, planned on base, may follow head. It compares
// the two states, so it needs none of the commits between them.
func conflict(base, head *Snapshot, tx Transaction) error {
	switch {
	case base == head:
		return nil
	case !reflect.DeepEqual(base.protocol.stored(), head.protocol.stored()) ||
		!reflect.DeepEqual(base.metadata, head.metadata):
		return fmt.Errorf("%w: it set the schema, properties or protocol", ErrConflict)
	case head.restored > base.version || head.version < base.version:
		return fmt.Errorf("%w: it put back an earlier version", ErrConflict)
	}
	for _, txn := range tx.Txns {
		before, _ := base.txns.Get(txn.AppID)
		after, _ := head.txns.Get(txn.AppID)
		if after != before {
			return fmt.Errorf("%w: it wrote as %s", ErrConflict, txn.AppID)
		}
	}
	for _, file := range tx.Remove {
		if !head.Has(file) {
			return fmt.Errorf("%w: it removed %s", ErrConflict, file.Path)
		}
	}
	if tx.Reads == nil {
		return nil
	}
	if file := readButNotIn(base, head, tx); file != nil {
		return fmt.Errorf("%w: it removed %s", ErrConflict, file.Path)
	}
	if file := readButNotIn(head, base, tx); file != nil {
		return fmt.Errorf("%w: it added %s", ErrConflict, file.Path)
	}
	return nil
}

// readButNotIn returns a file of one snapshot that tx would read and that the other lacks.
func readButNotIn(one, other *Snapshot, tx Transaction) *Add {
	for file := range one.Files() {
		if !other.Has(file) && tx.Reads(file) {
			return file
		}
	}
	return nil
}
