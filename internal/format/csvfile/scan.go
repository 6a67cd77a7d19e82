package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// maxFields is the most fields that are scanned in a row. A spreadsheet may
// fill all its 16,384 columns with empty ones, which are not columns of the table.
const maxFields = 1<<14 + 1

// noQuote is a byte that UTF-8 never has.
const noQuote = 0xff

// dialect is how a file marks its fields.
type dialect struct {
	delimiter, quote byte
	// newline is the byte that ends the file's first line: a line feed, unless
	// a carriage return stands alone.
	newline    byte
	backslash  bool // escapes the next character
	keepSpaces bool
}

// isDump reports whether the dialect is that of database dumps, which have no
// quotes, and in which every space and empty field is text.
func (d *dialect) isDump() bool { return d.backslash && d.quote == noQuote }

// isPadding reports whether c may stand around a field without being part of it.
func (d *dialect) isPadding(c byte) bool { return c == ' ' && d.delimiter != ' ' }

func (d *dialect) endsField(c byte) bool { return c == d.delimiter || c == '\n' || c == '\r' }

// nextQuote returns the offset of the next quote, or the length of the text.
func (d *dialect) nextQuote(text []byte, at int) int {
	if near := indexNear(text, at, d.quote); near >= 0 {
		return near
	}
	if i := bytes.IndexByte(text[at:], d.quote); i >= 0 {
		return at + i
	}
	return len(text)
}

// closingQuote returns the offset after the quote that ends a field, or -1.
func (d *dialect) closingQuote(text []byte, at int) (after int, _ form) {
	for f := quoted; at < len(text); at, f = at+1, doubled {
		at = d.nextQuote(text, at) + 1
		if at > len(text) {
			break
		}
		if at == len(text) || text[at] != d.quote {
			return at, f
		}
	}
	return -1, bare
}

// form is how a cell is written.
type form uint8

const (
	bare form = iota
	quoted
	doubled // quoted, with doubled quotes inside
)

// cell is a field's place in the text, without its quotes and padding.
type cell struct {
	start, end int32
	form       form
	escaped    bool // with backslashes
}

func (c cell) empty() bool { return c.start == c.end }
func (c cell) null() bool  { return c.start == c.end && c.form == bare }

func (c cell) needsUnescape() bool { return c.form == doubled || c.escaped }

// raw returns the text of c as it is written.
func (c cell) raw(text []byte) []byte { return text[c.start:c.end] }

// value returns the text of c.
func (c cell) value(text []byte) []byte {
	if c.needsUnescape() {
		return c.unescape(text, nil)
	}
	return text[c.start:c.end]
}

// trimmed returns the text of c without spaces around it, even inside quotes.
func (c cell) trimmed(text []byte) []byte { return bytes.TrimSpace(c.value(text)) }

var (
	errUnclosed   = errors.New("a quote opens here and is never closed")
	errAfterQuote = errors.New("text follows a closing quote")
	errTooWide    = fmt.Errorf("%w: the row has more than %d fields, and the limit is %d columns", batch.ErrSchemaMismatch, maxFields-1, coltype.MaxColumns)
)

// scanner splits text into cells.
type scanner struct {
	dialect
	text []byte
	at   int // after an error, where that is
	// marks are those of the text from an offset, less some that have been passed.
	from  int
	marks uint64
	// padded is set once a field has had spaces around it.
	padded bool
	// spansLines is set once a field in quotes has had a line break.
	spansLines bool
}

func (s *scanner) more() bool { return s.at < len(s.text) }

// row appends the cells of the next row, of which there is at least one.
func (s *scanner) row(cells []cell) ([]cell, error) {
	if s.backslash {
		return s.escapedRow(cells)
	}
	for limit := len(cells) + maxFields; len(cells) <= limit; {
		if s.at < s.from || s.at >= s.from+markSpan || s.marks == 0 {
			s.from, s.marks = s.at, marksOf(s.text[s.at:], s.delimiter)
		}
		s.marks &= math.MaxUint64 << (s.at - s.from)
		for {
			cells = s.plainFields(slices.Grow(cells, markSpan))
			if s.marks != 0 || len(cells) > limit {
				break
			}
			s.from += markSpan
			s.marks = marksOf(s.text[s.from:], s.delimiter)
		}
		if s.marks == 0 {
			break
		}
		c, err := s.field(s.at, s.from+bits.TrailingZeros64(s.marks))
		cells = append(cells, c)
		if err != nil || !s.more() {
			return cells, err
		}
		s.at++
		if end := s.text[s.at-1]; end != s.delimiter {
			if end == '\r' && s.more() && s.text[s.at] == '\n' {
				s.at++
			}
			return cells, nil
		}
	}
	return cells, errTooWide
}

// plainFields appends fields for as long as each is all that lies before a delimiter
// among the marks: short text in quotes, or else text that does not start with a quote
// or a space, or end with a space. The cells must have room for one at each mark.
func (s *scanner) plainFields(cells []cell) []cell {
	text, at, marks := s.text, s.at, s.marks
	for ; marks != 0; marks &= marks - 1 {
		end := s.from + bits.TrailingZeros64(marks)
		if uint(end) >= uint(len(text)) || text[end] != s.delimiter {
			break
		}
		c := cell{start: int32(at), end: int32(end)}
		if text[at] == s.quote {
			if indexNear(text, at+1, s.quote) != end-1 {
				break
			}
			c = cell{start: int32(at + 1), end: int32(end - 1), form: quoted}
		} else if text[at] == ' ' || text[max(end-1, at)] == ' ' {
			break
		}
		cells = cells[:len(cells)+1]
		cells[len(cells)-1], at = c, end+1
	}
	s.at, s.marks = at, marks
	return cells
}

// field reads any field, given that it does not end before the offset known,
// and stops at what ends it.
func (s *scanner) field(start, known int) (cell, error) {
	text, first := s.text, s.skipPadding(start)
	if first < len(text) && text[first] == s.quote {
		after, f := s.closingQuote(text, first+1)
		return s.quotedField(first, known, after, f)
	}
	end := known
	for end < len(text) && (text[end] > '\r' && text[end] != s.delimiter || !s.endsField(text[end])) {
		end++
	}
	s.at = end
	if s.keepSpaces {
		return cell{start: int32(start), end: int32(end)}, nil
	}
	for end > first && s.isPadding(text[end-1]) {
		end, s.padded = end-1, true
	}
	return cell{start: int32(first), end: int32(end)}, nil
}

// quotedField finishes a field in quotes, which has no line break before the offset known.
func (s *scanner) quotedField(open, known, after int, f form) (cell, error) {
	if after < 0 {
		s.at = open
		return cell{}, errUnclosed
	}
	if known < after && bytes.IndexByte(s.text[known:after], s.newline) >= 0 {
		s.spansLines = true
	}
	s.at = s.skipPadding(after)
	if s.more() && !s.endsField(s.text[s.at]) {
		return cell{}, errAfterQuote
	}
	return cell{start: int32(open + 1), end: int32(after - 1), form: f}, nil
}

func (s *scanner) skipPadding(at int) int {
	for at < len(s.text) && s.isPadding(s.text[at]) {
		at, s.padded = at+1, true
	}
	return at
}
