//go:build invariants

package poison

// Enabled says whether this build poisons buffers.
const Enabled = true
