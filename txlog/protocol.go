package txlog

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
)

// Protocol says what a program must understand to read or write a table.
type Protocol struct {
	MinReaderVersion int32 `json:"minReaderVersion"`
	MinWriterVersion int32 `json:"minWriterVersion"`
	// The features are listed from reader version 3 and writer version 7 on, and nil before.
	ReaderFeatures []string `json:"readerFeatures,omitzero"`
	WriterFeatures []string `json:"writerFeatures,omitzero"`
}

const listingReader, listingWriter = 3, 7

type feature struct {
	name string
	// The lowest versions that have the feature.
	reader, writer int32
}

// features are those that this module reads and writes. Packages table and
// compaction keep the rules of the ones that concern rows.
var features = []feature{
	{"appendOnly", 1, 2}, {"invariants", 1, 2}, {"checkConstraints", 1, 3}, {"changeDataFeed", 1, 4},
	{"generatedColumns", 1, 4}, {"columnMapping", 2, 5}, {"identityColumns", 1, 6},
	{"allowColumnDefaults", 1, 7}, {"clustering", 1, 7}, {"domainMetadata", 1, 7}, {"inCommitTimestamp", 1, 7},
	{"checkpointProtection", 1, 7}, {"rowTracking", 1, 7},
	{"deletionVectors", 3, 7}, {"timestampNtz", 3, 7}, {"typeWidening", 3, 7}, {"typeWidening-preview", 3, 7},
	{"v2Checkpoint", 3, 7}, {"vacuumProtocolCheck", 3, 7},
	{"variantType", 3, 7}, {"variantType-preview", 3, 7},
	{"variantShredding", 3, 7}, {"variantShredding-preview", 3, 7},
}

func findFeature(name string) (feature, bool) {
	i := slices.IndexFunc(features, func(f feature) bool { return f.name == name })
	if i < 0 {
		return feature{name, listingReader, listingWriter}, false
	}
	return features[i], true
}

// Supports reports whether the protocol lists a feature, or has a version that implies it.
func (p Protocol) Supports(name string) bool {
	if p.MinWriterVersion >= listingWriter {
		return slices.Contains(p.WriterFeatures, name)
	}
	f, _ := findFeature(name)
	return f.reader <= p.MinReaderVersion && f.writer <= p.MinWriterVersion
}

// With returns the lowest protocol that supports the named feature and all that p does.
func (p Protocol) With(name string) Protocol {
	if p.Supports(name) {
		return p
	}
	added, _ := findFeature(name)
	next := Protocol{
		MinReaderVersion: max(p.MinReaderVersion, added.reader),
		MinWriterVersion: max(p.MinWriterVersion, added.writer),
	}
	if next.MinWriterVersion < listingWriter {
		return next
	}
	next.WriterFeatures = slices.Clone(p.WriterFeatures)
	for _, f := range features {
		if p.MinWriterVersion < listingWriter && p.Supports(f.name) {
			next.WriterFeatures = append(next.WriterFeatures, f.name)
		}
	}
	next.WriterFeatures = append(next.WriterFeatures, name)
	if next.MinReaderVersion == listingReader {
		next.ReaderFeatures = slices.DeleteFunc(slices.Clone(next.WriterFeatures), func(name string) bool {
			f, known := findFeature(name)
			return f.reader == 1 || !known && name != added.name && !slices.Contains(p.ReaderFeatures, name)
		})
	}
	return next
}

// stored gives the lists the form that other engines insist on: present exactly at the versions that have them.
func (p Protocol) stored() *Protocol {
	stored := Protocol{MinReaderVersion: p.MinReaderVersion, MinWriterVersion: p.MinWriterVersion}
	if p.MinReaderVersion >= listingReader {
		stored.ReaderFeatures = append([]string{}, p.ReaderFeatures...)
	}
	if p.MinWriterVersion >= listingWriter {
		stored.WriterFeatures = append([]string{}, p.WriterFeatures...)
	}
	return &stored
}

// CheckRead fails if there is no table, or names the features that keep this module from reading it.
func (s *Snapshot) CheckRead() error {
	if !s.Exists() {
		return failure.Permanentf(
			"there is no Delta table at %s: it has no _delta_log folder with commits; check the path", s.location)
	}
	return s.checkFeatures("read", s.protocol.MinReaderVersion, listingReader, s.protocol.ReaderFeatures)
}

// CheckWrite is CheckRead for committing to the table or deleting its files.
func (s *Snapshot) CheckWrite() error {
	if err := s.CheckRead(); err != nil {
		return err
	}
	return s.checkFeatures("write", s.protocol.MinWriterVersion, listingWriter, s.protocol.WriterFeatures)
}

func (s *Snapshot) checkFeatures(verb string, version, highest int32, listed []string) error {
	if version > highest {
		return failure.Permanentf("cannot %s %s: it needs version %d of the Delta protocol, and ingest knows up to %d",
			verb, s.location, version, highest)
	}
	unknown := slices.DeleteFunc(slices.Clone(listed), func(name string) bool {
		_, known := findFeature(name)
		return known
	})
	if len(unknown) > 0 {
		return failure.Permanentf("cannot %s %s: ingest lacks the Delta table feature %s; "+
			"use a table without it (see ALTER TABLE DROP FEATURE)",
			verb, s.location, strings.Join(unknown, ", "))
	}
	return nil
}
