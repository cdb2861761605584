package cell

import "math/big"

// AppendUnscaled appends the text of a decimal of any size that is stored as Avro and Parquet store one:
// without its point, as a big-endian two's complement.
func AppendUnscaled(dst, stored []byte, scale int) []byte {
	unscaled := new(big.Int).SetBytes(stored)
	if len(stored) > 0 && stored[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	if scale < 0 {
		return unscaled.Mul(unscaled, unit).Append(dst, 10)
	}
	return append(dst, new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)...)
}
