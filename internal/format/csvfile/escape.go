package csvfile

// This file scans text in which a backslash escapes the next character.

import (
	"bytes"
	"slices"
	"strings"
)

// escapeLength returns the length of the escape that starts at an offset.
func escapeLength(text []byte, at int) int {
	if bytes.HasPrefix(text[at+1:], []byte("\r\n")) {
		return 3
	}
	return min(2, len(text)-at)
}

// escapesQuote reports whether a backslash escapes some double quote in text.
func escapesQuote(text []byte) bool {
	for {
		_, rest, found := bytes.Cut(text, []byte(`\`))
		if !found || len(rest) == 0 {
			return false
		}
		if rest[0] == '"' {
			return true
		}
		text = rest[1:]
	}
}

// endsLine reports whether a line ends at an offset. MySQL does not escape a
// carriage return in a value.
func (d *dialect) endsLine(text []byte, at int) bool {
	return text[at] == '\n' || text[at] == '\r' && (d.newline == '\r' || at+1 == len(text) || text[at+1] == '\n')
}

// bareEnd returns the offset of the next delimiter or line end that is not escaped.
func (d *dialect) bareEnd(text []byte, at int) int {
	for at < len(text) && text[at] != d.delimiter && (text[at] > '\r' || !d.endsLine(text, at)) {
		if text[at] == '\\' {
			at += escapeLength(text, at)
		} else {
			at++
		}
	}
	return at
}

// escapedClosingQuote is [dialect.closingQuote] with escapes.
func (d *dialect) escapedClosingQuote(text []byte, at int) (after int, _ form) {
	for f := quoted; at < len(text); at++ {
		switch {
		case text[at] == '\\':
			at++
		case text[at] != d.quote:
		case at+1 < len(text) && text[at+1] == d.quote:
			at, f = at+1, doubled
		default:
			return at + 1, f
		}
	}
	return -1, bare
}

// cutEscaped is [dialect.Cut] with escapes.
func (d *dialect) cutEscaped(text []byte) (cut int) {
	s := scanner{dialect: *d, text: text}
	for at := 0; at < len(text); at++ {
		at = s.skipPadding(at)
		if at < len(text) && text[at] == d.quote {
			at, _ = d.escapedClosingQuote(text, at+1)
			if at < 0 {
				break
			}
		}
		at = d.bareEnd(text, at)
		if at < len(text) && text[at] != d.delimiter {
			cut = at + 1
		}
	}
	return cut
}

// escapedRow is [scanner.row] with escapes.
func (s *scanner) escapedRow(cells []cell) ([]cell, error) {
	for limit := len(cells) + maxFields; len(cells) <= limit; s.at++ {
		c, err := s.escapedField()
		c.escaped = bytes.IndexByte(c.raw(s.text), '\\') >= 0
		cells = append(cells, c)
		if err != nil || !s.more() {
			return cells, err
		}
		if s.text[s.at] == s.delimiter {
			continue
		}
		if !s.endsLine(s.text, s.at) {
			return cells, errAfterQuote
		}
		s.at++
		if s.more() && s.text[s.at-1] == '\r' && s.text[s.at] == '\n' {
			s.at++
		}
		return cells, nil
	}
	return cells, errTooWide
}

func (s *scanner) escapedField() (cell, error) {
	text, start, first := s.text, s.at, s.skipPadding(s.at)
	if first < len(text) && text[first] == s.quote {
		after, f := s.escapedClosingQuote(text, first+1)
		return s.quotedField(first, first, after, f)
	}
	end := s.bareEnd(text, first)
	s.at = end
	if s.keepSpaces {
		return cell{start: int32(start), end: int32(end)}, nil
	}
	for end > first && s.isPadding(text[end-1]) && text[end-2] != '\\' {
		end--
	}
	return cell{start: int32(first), end: int32(end)}, nil
}

// The letters after a backslash that stand for other characters, and those
// characters. Any other stands for itself.
const (
	escapeLetters = "0bfnrtvZ"
	escapedBytes  = "\x00\b\f\n\r\t\v\x1a"
)

// unescape returns the text of a cell that has doubled quotes or escapes, in room if it fits.
func (c cell) unescape(text, room []byte) []byte {
	raw := c.raw(text)
	value := slices.Grow(room[:0], len(raw))
	if !c.escaped {
		return appendUndoubled(value, raw, text[c.end])
	}
	for i := 0; i < len(raw); i++ {
		b := raw[i]
		switch {
		case b == '\\' && i+1 < len(raw):
			i++
			b = raw[i]
			if letter := strings.IndexByte(escapeLetters, b); letter >= 0 {
				b = escapedBytes[letter]
			}
		case c.form == doubled && b == text[c.end]:
			i++
		}
		value = append(value, b)
	}
	return value
}

// appendUndoubled appends raw with one quote for each pair.
func appendUndoubled(value, raw []byte, quote byte) []byte {
	for {
		after := bytes.IndexByte(raw, quote) + 1
		if after == 0 {
			return append(value, raw...)
		}
		value, raw = append(value, raw[:after]...), raw[after:]
		if len(raw) > 0 && raw[0] == quote {
			raw = raw[1:]
		}
	}
}
