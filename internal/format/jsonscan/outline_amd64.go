package jsonscan

import "golang.org/x/sys/cpu"

var canOutline = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// outline fills a row of width zeroed spans for each of the leading records that
// it can follow, and returns how many those are. It may dirty one row more.
//
//go:noescape
func outline(root *node, records [][]byte, spans *span, width int) int
