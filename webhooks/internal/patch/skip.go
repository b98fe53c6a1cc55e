package patch

// A document has been validated before it gets here, and each level is scanned again as it is
// opened. So these functions only find where a value ends, in a fraction of a decoder's time.

// valueLength returns the length of the value that valid JSON text starts with.
func valueLength(text []byte) int {
	switch text[0] {
	case '"':
		return stringEnd(text, 0)
	case '{', '[':
		return containerLength(text)
	}
	for i, c := range text {
		if isSeparator(c) || c == '}' || c == ']' {
			return i
		}
	}
	return len(text)
}

func containerLength(text []byte) int {
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
}

// stringEnd returns the index after the string that starts at text[start].
func stringEnd(text []byte, start int) int {
	for i := start + 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}

func skipSeparators(text []byte) []byte {
	for isSeparator(text[0]) {
		text = text[1:]
	}
	return text
}

// isSeparator reports whether c, outside a string, is a comma, a colon or white space.
func isSeparator(c byte) bool { return c == ',' || c == ':' || c <= ' ' }
