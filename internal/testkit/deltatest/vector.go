package deltatest

import (
	"encoding/binary"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// VectorPayload returns a deletion vector of some row positions, as another engine would store it.
func VectorPayload(rows ...uint64) []byte {
	bitmap, _ := roaring64.BitmapOf(rows...).ToBytes() // A buffer takes any write.
	return append(binary.LittleEndian.AppendUint32(nil, 1681511377), bitmap...)
}

// InlineVector returns the JSON descriptor of a deletion vector that the log itself holds.
func InlineVector(rows ...uint64) string {
	payload := VectorPayload(rows...)
	return fmt.Sprintf(`{"storageType":"i","pathOrInlineDv":%q,"sizeInBytes":%d,"cardinality":%d}`,
		Z85(payload), len(payload), len(rows))
}

// Z85 encodes bytes, padded with zeros to whole words.
func Z85(data []byte) string {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	var text []byte
	for start := 0; start < len(data); start += 4 {
		var word [4]byte
		copy(word[:], data[start:])
		for value, unit := binary.BigEndian.Uint32(word[:]), uint32(85*85*85*85); unit > 0; unit /= 85 {
			text = append(text, digits[value/unit%85])
		}
	}
	return string(text)
}
