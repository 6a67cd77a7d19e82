package cast

import "encoding/binary"

// The states of a reader of UTF-8. Each is the place of six bits in a row of nextStates.
const (
	betweenCharacters = 6 * (iota + 1) // Zero is for invalid text, and leads only to itself.
	oneByteLeft
	twoBytesLeft
	threeBytesLeft
	// After these first bytes, the second has a narrower range.
	afterE0
	afterED
	afterF0
	afterF4
)

// nextStates holds, for each byte, the state that follows each state. It is table 3-7 of
// the Unicode standard.
var nextStates = func() (table [256]uint64) {
	for _, step := range []struct{ from, low, high, to uint64 }{
		{betweenCharacters, 0x00, 0x7f, betweenCharacters},
		{betweenCharacters, 0xc2, 0xdf, oneByteLeft},
		{betweenCharacters, 0xe0, 0xe0, afterE0},
		{betweenCharacters, 0xe1, 0xec, twoBytesLeft},
		{betweenCharacters, 0xed, 0xed, afterED},
		{betweenCharacters, 0xee, 0xef, twoBytesLeft},
		{betweenCharacters, 0xf0, 0xf0, afterF0},
		{betweenCharacters, 0xf1, 0xf3, threeBytesLeft},
		{betweenCharacters, 0xf4, 0xf4, afterF4},
		{oneByteLeft, 0x80, 0xbf, betweenCharacters},
		{twoBytesLeft, 0x80, 0xbf, oneByteLeft},
		{threeBytesLeft, 0x80, 0xbf, twoBytesLeft},
		{afterE0, 0xa0, 0xbf, oneByteLeft},
		{afterED, 0x80, 0x9f, oneByteLeft},
		{afterF0, 0x90, 0xbf, twoBytesLeft},
		{afterF4, 0x80, 0x8f, twoBytesLeft},
	} {
		for b := step.low; b <= step.high; b++ {
			table[b] |= step.to << step.from
		}
	}
	return table
}()

// ValidUTF8 is utf8.Valid for long text. It has no branch on the lengths of
// characters, and so is several times as fast where those vary.
func ValidUTF8(text []byte) bool {
	step := func(state uint64, b byte) uint64 { return nextStates[b] >> (state & 63) }
	word := func(b []byte) uint64 { return binary.LittleEndian.Uint64(b) } // Unlike the method's value, this is inlined.
	state := uint64(betweenCharacters)
	for ; len(text) >= 32; text = text[32:] {
		if t := text[:32]; (word(t)|word(t[8:])|word(t[16:])|word(t[24:]))&highBits == 0 {
			state = step(state, t[0]) // One ASCII character counts for all.
			continue
		}
		for i := 0; i < 32; i += 8 {
			b := text[i : i+8]
			state = step(step(step(step(state, b[0]), b[1]), b[2]), b[3])
			state = step(step(step(step(state, b[4]), b[5]), b[6]), b[7])
		}
	}
	for _, b := range text {
		state = step(state, b)
	}
	return state&63 == betweenCharacters
}
