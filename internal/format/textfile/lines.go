package textfile

import "bytes"

// A line ends with a line feed, a carriage return, or both.

// CountLines returns how many lines end in text.
func CountLines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}

// CutLines returns the length of the whole lines at the start of text.
func CutLines(text []byte) int {
	end := len(text)
	for end > 0 && text[end-1] != '\n' && text[end-1] != '\r' {
		end--
	}
	return end
}

// SkipLines returns the length of the first n lines of text, or of all if it has fewer.
func SkipLines(text []byte, n int) int {
	rest := text
	for ; n > 0 && len(rest) > 0; n-- {
		_, rest = NextLine(rest)
	}
	return len(text) - len(rest)
}

// LastLine returns the last line of text without its end, and what precedes it.
func LastLine(text []byte) (line, before []byte) {
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	start := CutLines(text)
	return text[start:], text[:start]
}

// NextLine returns the first line of text without its end, and what follows.
func NextLine(text []byte) (line, rest []byte) {
	// Searching a window at a time keeps a file with only one kind of line end
	// from being searched to its end for the other.
	const window = 512
	for start := 0; start < len(text); start += window {
		part := text[start:min(start+window, len(text))]
		before := upTo(upTo(part, '\n'), '\r')
		if end := start + len(before); len(before) < len(part) {
			if text[end] == '\r' && end+1 < len(text) && text[end+1] == '\n' {
				return text[:end], text[end+2:]
			}
			return text[:end], text[end+1:]
		}
	}
	return text, nil
}

// upTo returns what comes before the first b in text, or all of it.
func upTo(text []byte, b byte) []byte {
	return text[:min(uint(bytes.IndexByte(text, b)), uint(len(text)))]
}
