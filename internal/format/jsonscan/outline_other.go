//go:build !amd64

package jsonscan

// Here every record goes to Append.
const canOutline = false

func outline(*node, [][]byte, *span, int) int { return 0 }
