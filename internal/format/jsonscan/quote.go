package jsonscan

// AppendQuoted appends text as a JSON string. Bytes that are not UTF-8 stay as they are, for a Scanner to reject.
func AppendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plainFrom := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, plainFrom = append(dst, text[plainFrom:i]...), i+1
		if short := shortEscapes[c]; short != 0 {
			dst = append(dst, '\\', short)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[plainFrom:]...), '"')
}

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

// AppendKey appends the start of an object's member.
func AppendKey(dst []byte, name string) []byte { return append(AppendQuoted(dst, name), ':') }

// AppendCloser ends an object or an array in which a comma follows each item.
func AppendCloser(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}
