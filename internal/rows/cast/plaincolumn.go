package cast

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Place is where a value lies in a text.
type Place struct{ Start, End int32 }

// isShort reports whether a value fits a word, and has no sign.
func (p Place) isShort(text []byte) bool {
	return uint32(p.End-p.Start-1) < 8 && text[p.Start] != '-'
}

// AppendPlains is [ScanPlain] and [Builder.AppendPlain] for the values at some places.
// It stops at the first that those would not take whole, and returns how many it added.
func (b *Builder) AppendPlains(text []byte, places []Place) (added int) {
	for ; added < len(places); added++ {
		if places[added].isShort(text) {
			if added += b.appendShort(text, places[added:]); added == len(places) {
				break
			}
		}
		if places[added].Start == places[added].End {
			break
		}
		number, end := ScanPlain(text, int(places[added].Start))
		if end != int(places[added].End) || !b.AppendPlain(number) {
			break
		}
	}
	return added
}

// appendShort adds numbers for as long as they are short. Most are, and this loop,
// which knows their lengths and makes no call, takes half the time over them.
func (b *Builder) appendShort(text []byte, places []Place) (added int) {
	isFloat, scale, most := b.kind == KindFloat64, int(b.scale), uint64(b.limit)
	if b.kind == KindDecimal && scale <= 8 {
		most = powersOfTen[min(b.precision, 16)] - 1
	} else if !isFloat && b.kind != KindInt {
		return 0
	}
	b.words = slices.Grow(b.words, len(places))
	out := b.words[len(b.words):][:len(places)]
	for ; added < len(places); added++ {
		start, whole, decimals := int(places[added].Start), int(places[added].End-places[added].Start), 0
		if uint(whole-1) >= 8 || start+8 > len(text) {
			break
		}
		digits := binary.LittleEndian.Uint64(text[start:start+8]) ^ zeros
		startsWithZero := byte(digits) == 0
		digits <<= (64 - 8*whole) & 63
		if others := notDigits(digits); others != 0 {
			point := bits.TrailingZeros64(others) & 56
			decimals = 7 - point/8
			whole -= decimals + 1
			if byte(digits>>point) != '.'^'0' || decimals == 0 || whole == 0 {
				break
			}
			digits = digits&(1<<point-1)<<8 | digits>>point>>8<<8<<point // This closes the gap.
			if notDigits(digits) != 0 {
				break
			}
		}
		if startsWithZero && whole > 1 {
			break
		}
		n := valueOfDigits(digits, 8)
		if isFloat {
			n = math.Float64bits(Plain{digits: n, decimals: decimals & 7}.shortFloat())
		} else if n *= powersOfTen[(scale-decimals)&15]; decimals > scale || n > most {
			break
		}
		out[added] = int64(n)
	}
	b.words = b.words[:len(b.words)+added]
	if b.kind == KindDecimal {
		b.highs = append(b.highs, make([]int64, added)...)
	}
	return added
}
