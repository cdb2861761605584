// Package compatibility tests that programs written against the released packages go on building and running.
package compatibility
