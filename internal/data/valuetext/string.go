package valuetext

import "unicode/utf8"

// AppendUTF8 appends text, with U+FFFD in place of each sequence that is not UTF-8.
func AppendUTF8(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := decodeRune(text)
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// decodeRune is utf8.DecodeRune, except that a character that is cut short
// counts as one error, as it does in Java and Python, not as one for each byte.
func decodeRune(text []byte) (rune, int) {
	r, size := utf8.DecodeRune(text)
	if r == utf8.RuneError && size == 1 {
		for size < len(text) && !utf8.FullRune(text[:size+1]) {
			size++
		}
	}
	return r, size
}

// AppendJSONString appends text as a JSON string, in valid UTF-8.
func AppendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		c := text[i]
		if plainInJSON[c] {
			i++
			continue
		}
		r, size := decodeRune(text[i:])
		// Some tools split lines at U+0085, U+2028 and U+2029.
		if c >= utf8.RuneSelf && r != utf8.RuneError && r != 0x85 && r != 0x2028 && r != 0x2029 {
			i += size
			continue
		}
		dst = append(dst, text[copied:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		case utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		default:
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}

var plainInJSON = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()
