package csvfile

// This file finds where rows end. It looks only at quotes, and so is far quicker than scanning.

import (
	"slices"

	"github.com/fabriclake/fabriclake/internal/format/textfile"
)

// Cut returns the length of the whole rows at the start of text.
func (d *dialect) Cut(text []byte) int {
	if d.backslash {
		return d.cutEscaped(text)
	}
	// Chunks are cut one at a time, and in most the last part is enough to look at.
	const lastPart = 16
	if open, ok := d.certainOpening(text, len(text)-len(text)/lastPart); ok {
		if cut := d.cutAfter(text, open); cut > 0 {
			return cut
		}
	}
	return d.cutAfter(text, 0)
}

// certainOpening finds, after an offset, a quote that starts a field whatever comes before
// the offset. It follows the quotes twice, as if the offset were inside a pair and as if
// it were outside, until both agree.
func (d *dialect) certainOpening(text []byte, at int) (open int, ok bool) {
	for at > 0 && at < len(text) && text[at-1] == d.quote {
		at++ // It might split a doubled quote.
	}
	openingAfterField := func(inside int) int {
		if after, _ := d.closingQuote(text, inside); after >= 0 {
			return d.nextOpening(text, after)
		}
		return len(text)
	}
	one, other := d.nextOpening(text, at), openingAfterField(at)
	for one != other && max(one, other) < len(text) {
		one, other = openingAfterField(min(one, other)+1), max(one, other)
	}
	return one, max(one, other) < len(text)
}

// cutAfter returns the end of the last row that ends after an offset outside quotes, or 0.
func (d *dialect) cutAfter(text []byte, at int) int {
	type span struct{ from, to int }
	// The last line end outside quotes is nearly always just before the end,
	// so the stretches outside quotes are searched only when many have gathered.
	var outside [64]span
	cut, n := 0, 0
	search := func() {
		for _, s := range slices.Backward(outside[:n]) {
			if end := textfile.CutLines(text[s.from:s.to]); end > 0 {
				cut = s.from + end
				break
			}
		}
		n = 0
	}
	for at >= 0 {
		open := d.nextOpening(text, at)
		outside[n] = span{at, open}
		n++
		if n == len(outside) {
			search()
		}
		at, _ = d.closingQuote(text, open+1)
	}
	search()
	return cut
}

// nextOpening returns the offset of the next quote that starts a field, or the
// length of the text. Any other quote is an ordinary character.
func (d *dialect) nextOpening(text []byte, at int) int {
	for ; ; at++ {
		at = d.nextQuote(text, at)
		if at == len(text) {
			return at
		}
		before := at - 1
		for before >= 0 && d.isPadding(text[before]) {
			before--
		}
		if before < 0 || d.endsField(text[before]) {
			return at
		}
	}
}
