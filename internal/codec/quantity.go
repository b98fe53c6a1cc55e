package codec

import (
	"bytes"
	"encoding/binary"
)

// The time to parse or compare a resource.Quantity grows faster than its digits,
// and with the value of its exponent: 1e-999999999 outlasts any timeout.
const (
	maxDigits         = 64
	maxExponentDigits = 2
)

// isCostlyNumber reports whether text, as a Quantity, is past the limits.
func isCostlyNumber(text []byte) bool {
	text = bytes.TrimLeft(text, "+-")
	rest := bytes.TrimLeft(text, "0123456789.")
	if n := len(text) - len(rest); n > maxDigits && n-bytes.Count(text[:n], []byte(".")) > maxDigits {
		return true
	}
	if len(rest) == 0 || rest[0] != 'e' && rest[0] != 'E' {
		return false
	}
	exponent := bytes.TrimLeft(rest[1:], "+-")
	return len(exponent) > maxExponentDigits && len(bytes.TrimLeft(exponent, "0123456789")) == 0
}

// mayHoldCostlyNumber tries each word of data that has three digits in a row, as
// every costly number does. Two of the three are at an even and the next offset,
// so it can skip eight bytes at a time.
func mayHoldCostlyNumber(data []byte) bool {
	const pairs = 0x0001_0001_0001_0001
	for at := 0; at < len(data); {
		for ; at+8 <= len(data); at += 8 {
			// A pair of digits, or of the six characters after them, becomes zero.
			if x := binary.LittleEndian.Uint64(data[at:])&(0xf0f0*pairs) ^ 0x3030*pairs; (x-pairs)&^x&(0x8000*pairs) != 0 {
				break
			}
		}
		for stop := min(at+8, len(data)); at < stop; at += 2 {
			if at+1 == len(data) || data[at]-'0' > 9 || data[at+1]-'0' > 9 {
				continue
			}
			start := at
			for start > 0 && inWord(data[start-1]) {
				start--
			}
			for at < len(data) && inWord(data[at]) {
				at++
			}
			if at-start > maxExponentDigits+1 && isCostlyNumber(data[start:at]) {
				return true
			}
			at-- // the next pair starts after the word's last byte
		}
	}
	return false
}

func inWord(b byte) bool { return b-'0' <= 9 || b|0x20-'a' < 26 || b == '.' || b == '+' || b == '-' }
