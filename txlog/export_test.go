package txlog

import "iter"

// Txns yields the latest Txn of each application, in the order of their ids.
func (s *Snapshot) Txns() iter.Seq[Txn] { return values(s.txns) }

// PackSize is how many tombstones make a pack.
const PackSize = packSize
