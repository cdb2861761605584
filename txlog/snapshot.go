package txlog

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// Snapshot is a table at one version. It never changes, and is safe for concurrent use.
// Snapshots share their memory, so the next one costs only what its commit changed.
type Snapshot struct {
	location   string
	version    int64
	protocol   Protocol
	metadata   Metadata
	files      *btree.Map[string, *Add]
	tombstones tombstones
	txns       *btree.Map[string, Txn]
	domains    *btree.Map[string, *domain]

	// replayedFrom is the first commit that was read, and restored the last RESTORE since, or -1.
	replayedFrom, restored int64
	// opening is the start of this version's commit file, by which it can be recognised.
	opening string
	// timestamp is this version's in-commit timestamp, if it has one.
	timestamp int64
}

func emptySnapshot(location string) *Snapshot {
	return &Snapshot{
		location: location, version: -1, restored: -1, files: new(btree.Map[string, *Add]),
		tombstones: tombstones{loose: new(btree.Map[string, *Remove])}, txns: new(btree.Map[string, Txn]),
		domains: new(btree.Map[string, *domain]),
	}
}

// clone returns a copy to change. Only one goroutine at a time may clone a snapshot.
func (s *Snapshot) clone() *Snapshot {
	next := *s
	next.files = s.files.Copy()
	next.tombstones = s.tombstones.clone()
	next.txns = s.txns.Copy()
	next.domains = s.domains.Copy()
	return &next
}

func (s *Snapshot) apply(a action) {
	if a.Remove != nil {
		id := a.Remove.identity()
		s.files.Delete(id)
		s.tombstones.loose.Set(id, a.Remove)
	}
	if a.Add != nil {
		id := a.Add.identity()
		s.tombstones.forget(id)
		s.files.Set(id, a.Add)
	}
	if a.Txn != nil {
		s.txns.Set(a.Txn.AppID, *a.Txn)
	}
	if a.Metadata != nil {
		s.metadata = a.Metadata.stored().Metadata // Empty parts compare equal however they were read.
	}
	if a.Protocol != nil {
		s.protocol = *a.Protocol
	}
	if a.Domain != nil && a.Domain.Removed {
		s.domains.Delete(a.Domain.Domain)
	} else if a.Domain != nil {
		s.domains.Set(a.Domain.Domain, a.Domain)
	}
}

func (s *Snapshot) applyCommit(commit *Commit) {
	for _, a := range commit.actions {
		s.apply(a)
	}
	s.tombstones.tidy()
	s.version, s.opening, s.timestamp = commit.Version, commit.opening, commit.inCommitTimestamp()
	if commit.Operation() == OperationRestore {
		s.restored = commit.Version
	}
}

// Exists reports whether the table has been created.
func (s *Snapshot) Exists() bool { return s.version >= 0 }

// Version returns the number of the last commit, or -1 if there is no table.
func (s *Snapshot) Version() int64 { return s.version }

// Protocol returns what the table asks of readers and writers. Do not change its slices.
func (s *Snapshot) Protocol() Protocol { return s.protocol }

// Metadata returns the table's id, schema and properties. Do not change its map or slice.
func (s *Snapshot) Metadata() Metadata { return s.metadata }

// Domain returns the configuration of a domain of metadata, such as delta.clustering, or "" if there is none.
func (s *Snapshot) Domain(name string) string {
	if d, found := s.domains.Get(name); found {
		return d.Configuration
	}
	return ""
}

// FileCount returns the number of live data files.
func (s *Snapshot) FileCount() int { return s.files.Len() }

// Files yields the live data files in the order of their paths.
func (s *Snapshot) Files() iter.Seq[*Add] { return values(s.files) }

// Has reports whether a file is live, with the same deletion vector.
func (s *Snapshot) Has(file *Add) bool {
	_, live := s.files.Get(file.identity())
	return live
}

// FileAt returns the live file with a path, whatever its deletion vector, or nil.
func (s *Snapshot) FileAt(path string) (file *Add) {
	plain := identity(path, nil)
	s.files.Ascend(plain, func(id string, first *Add) bool {
		if id == plain || strings.HasPrefix(id, plain+"\x00") {
			file = first
		}
		return false
	})
	return file
}

// Tombstones yields the removals that the log still remembers.
func (s *Snapshot) Tombstones() iter.Seq[*Remove] { return s.tombstones.all() }

func values[V *Add | *Remove | Txn | *domain](tree *btree.Map[string, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		tree.Scan(func(_ string, value V) bool { return yield(value) })
	}
}
