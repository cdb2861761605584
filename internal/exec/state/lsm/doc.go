// Package lsm keeps entries in sorted, immutable files, and reads them in place: a log-structured merge tree.
//
// A [Tree] is a list of runs, oldest first. A run is files that cover disjoint ranges of names, and an entry hides
// those of its name in older runs. Names are ordered by period, then by the key's hash, so that every range holds
// its share of the entries, and a merge can stop after any key and go on in a later batch.
//
// A file is a series of pieces, each followed by its CRC-32C:
//
//	block ... block index   a segment: its entries, then a Bloom filter of them and a directory of its blocks
//	...                     more segments
//	timers ...              the blocks, listed by when their entries expire
//	footer                  the owner's header, and directories of the segments and of the timers
//
// Looking up one name reads the footer, one index and one block. Footers stay in memory, and indexes do as far as
// the tree is allowed.
package lsm
