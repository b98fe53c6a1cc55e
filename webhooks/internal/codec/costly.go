package codec

import (
	"bytes"
	"encoding/binary"
	"math/bits"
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
	mantissa := text[:len(text)-len(rest)]
	if len(mantissa) > maxDigits && len(mantissa)-bytes.Count(mantissa, []byte(".")) > maxDigits {
		return true
	}
	if len(rest) == 0 || rest[0] != 'e' && rest[0] != 'E' {
		return false
	}
	exponent := bytes.TrimLeft(rest[1:], "+-")
	return len(exponent) > maxExponentDigits && len(bytes.TrimLeft(exponent, "0123456789")) == 0
}

// mayHoldCostlyNumber tries the words of data that could be whole JSON values.
func mayHoldCostlyNumber(data []byte) bool {
	for at := 0; ; at++ {
		at += skipHarmless(data[at:])
		if at == len(data) {
			return false
		}
		if !inWord(data[at]) {
			continue
		}
		// Most words are names, digests or UIDs, and show it within a few bytes.
		start := at
		for start > 0 && inNumber(data[start-1]) {
			start--
		}
		for at < len(data) && inNumber(data[at]) {
			at++
		}
		whole := (start == 0 || !inWord(data[start-1])) && (at == len(data) || !inWord(data[at]))
		afterText := start > 1 && data[start-1] == ':' && inWord(data[start-2]) // as in sha256:
		if (whole || at-start > maxDigits) && !afterText && isCostlyNumber(data[start:at]) {
			return true
		}
		if at == len(data) {
			return false
		}
	}
}

// skipHarmless returns the offset of what may be part of a costly number: an 'e'
// with digits two and three bytes on, eight digits, or the last few bytes. It tests
// eight places at a time, and takes every byte from 0x30 to 0x3f for a digit.
func skipHarmless(data []byte) int {
	const each = 0x01_01_01_01_01_01_01_01
	const zeros, high = '0' * each, 0xf0 * each
	rest := data
	for ; len(rest) >= 11; rest = rest[8:] {
		here := binary.LittleEndian.Uint64(rest)
		second := binary.LittleEndian.Uint64(rest[2:])
		third := binary.LittleEndian.Uint64(rest[3:])
		if here&high == zeros {
			break
		}
		notE := (here | 0x20*each) ^ 'e'*each
		notDigits := ((second ^ zeros) | (third ^ zeros)) & high
		x := notE | notDigits
		if found := (x - each) &^ x & (0x80 * each); found != 0 { // a byte of x is zero
			rest = rest[bits.TrailingZeros64(found)/8:]
			break
		}
	}
	return len(data) - len(rest)
}

func inNumber(b byte) bool {
	return '0' <= b && b <= '9' || b == 'e' || b == 'E' || b == '.' || b == '+' || b == '-'
}

func inWord(b byte) bool { return inNumber(b) || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
