package jsonfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/format/textfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
	"github.com/fabriclake/fabriclake/internal/rows/infer"
)

// ValueReader reads JSON into a column whose type is known.
type ValueReader struct {
	reader *reader
	cursor cursor
}

// NewValueReader returns a reader that appends to out.
func NewValueReader(out *cast.Builder) *ValueReader {
	return &ValueReader{reader: newReader(out, infer.New(out.Type()), true)}
}

// Append adds a value, which has no space around it.
func (v *ValueReader) Append(text []byte) error {
	return v.cursor.walk(text, v.reader.read)
}

// reader appends the values at one place in the rows.
type reader struct {
	out      *cast.Builder
	id       arrow.Type
	column   *infer.Column // what the inference found here
	chosen   infer.Types
	complete bool // the inference saw every row
	// guessed is set for text that was chosen because the sample had no value, until one comes.
	guessed  bool
	children []*reader
	// first is what started this struct in the last row, and next what followed this
	// field. Rows nearly always have their keys in the same order.
	first, next lead

	quick   arrow.Type // the type, if its plain spelling can skip the general rules
	scratch []byte
}

// lead is the text before the value of a field, such as ,"id":
type lead struct {
	text  []byte
	field *reader
	// If the text is short, words hold it in the bytes that masks have set.
	short        bool
	words, masks [3]uint64
}

const shortLead = 24

func (l *lead) set(text []byte, field *reader) {
	l.text, l.field, l.short = append(l.text[:0], text...), field, len(text) <= shortLead
	var padded [shortLead]byte
	n := copy(padded[:], text)
	for i := range l.words {
		l.words[i], l.masks[i] = binary.LittleEndian.Uint64(padded[8*i:]), 1<<(8*max(n-8*i, 0))-1
	}
}

// starts reports whether a short lead starts some text.
func (l *lead) starts(text *[shortLead]byte) bool {
	return binary.LittleEndian.Uint64(text[:])&l.masks[0] == l.words[0] &&
		binary.LittleEndian.Uint64(text[8:])&l.masks[1] == l.words[1] &&
		binary.LittleEndian.Uint64(text[16:])&l.masks[2] == l.words[2]
}

func newReader(out *cast.Builder, column *infer.Column, complete bool) *reader {
	r := &reader{out: out, id: out.Type().ID(), column: column, chosen: column.Chosen(), complete: complete}
	r.guessed = !complete && column.Blank()
	for i, child := range column.Children {
		r.children = append(r.children, newReader(out.Child(i), child, complete))
	}
	return r
}

func (r *reader) allowShortCuts(rules cast.Rules) {
	if rules.TimeFormat == "" {
		r.quick = r.id
	}
	for _, child := range r.children {
		child.allowShortCuts(rules)
	}
}

func (r *reader) read(c *cursor) error {
	var err error
	switch first := c.peek(); {
	case first == '"':
		return r.readString(c)
	case isSpace(first): // more than a lead had before
		c.skipSpace()
		return r.read(c)
	case first <= '9':
		number, end := cast.ScanPlain(c.text, c.at)
		if end < 0 || end == len(c.text) || c.text[end]|0x20 == 'e' || r.quick == arrow.NULL || !r.out.AppendPlain(number) {
			return r.readScalar(c.raw())
		}
		c.at = end
		return nil
	case first == 'n' && len(c.text) >= c.at+len("null") && string(c.text[c.at:c.at+len("null")]) == "null":
		c.at += len("null")
		return r.out.AppendNull()
	case first == '{' && r.id == arrow.STRUCT:
		err = r.readStruct(c)
	case first == '{' && r.id == arrow.MAP:
		return r.readMap(c)
	case first == '[' && r.id == arrow.LIST:
		err = c.items(func() error { return r.children[0].read(c) })
	default:
		return r.readScalar(c.raw())
	}
	if err != nil {
		return err
	}
	return r.out.Close()
}

var errRepeated = errors.New("the key appears twice in one object; case does not count")

func (r *reader) readStruct(c *cursor) error {
	c.at++
	for next, before := &r.first, r.out.Len(); ; next = &next.field.next {
		if end := c.at + shortLead; next.short && end <= len(c.text) && next.starts((*[shortLead]byte)(c.text[c.at:end])) {
			c.at += len(next.text)
		} else if more, err := r.readLead(c, next); !more {
			return err
		}
		if next.field.out.Len() > before {
			return next.field.out.Within(errRepeated)
		}
		if err := next.field.read(c); err != nil {
			return next.field.out.Within(err)
		}
	}
}

// readLead moves to the value of the next field, which it notes in a lead, or else
// past the end of the object.
func (r *reader) readLead(c *cursor, next *lead) (more bool, _ error) {
	start := c.at
	if next.field != nil && bytes.HasPrefix(c.text[start:], next.text) {
		c.at += len(next.text)
		return true, nil
	}
	if !c.more('}', next == &r.first) {
		return false, nil
	}
	key, err := c.key()
	if err != nil {
		return false, err
	}
	switch field := r.column.Find(textfile.View(key)); {
	case field != nil:
		next.set(c.text[start:c.at], r.children[field.Index])
		return true, nil
	case r.complete:
		return false, fmt.Errorf("type %s has no field %.60q", coltype.Name(r.out.Type()), key)
	}
	return false, batch.ErrRetyped
}

func (r *reader) readMap(c *cursor) error {
	err := c.members(func(key []byte) error {
		if err := r.children[0].appendString(key); err != nil {
			return err
		}
		return r.children[1].read(c)
	})
	if err != nil {
		return err
	}
	return r.out.CloseMap()
}

// readString is readWhole, with short cuts for strings.
func (r *reader) readString(c *cursor) (err error) {
	isText := r.quick == arrow.STRING && !r.guessed // The chunk is UTF-8.
	start := c.at + 1
	if end := start + len(time.DateOnly); r.quick == arrow.DATE32 && end < len(c.text) && c.text[end] == '"' && r.out.AppendISO(c.text[start:end]) {
		c.at = end + 1
		return nil
	}
	if end := plainEnd(c.text, start); end < len(c.text) && c.text[end] == '"' {
		c.at = end + 1
		switch {
		case isText:
			return r.out.AppendPart(c.text, start, end)
		case r.quick != arrow.NULL && r.quick != arrow.BOOL && r.out.AppendISO(c.text[start:end]):
			return nil
		}
		return r.readWhole(c.text[start-1 : c.at])
	}
	raw := c.rawString()
	if !isText || c.broken {
		return r.readWhole(raw)
	}
	// Since it has an escape, the text is not a part of raw.
	if r.scratch, err = unquote(r.scratch[:0], raw); err != nil {
		return err
	}
	return r.out.AppendUTF8(r.scratch)
}

// readScalar is readWhole, with short cuts for doubles and booleans.
func (r *reader) readScalar(raw []byte) error {
	if r.quick == arrow.FLOAT64 && raw[0] <= '9' && infer.AppendDouble(r.out, raw) || r.quick == arrow.BOOL && r.out.AppendISO(raw) {
		return nil
	}
	return r.readWhole(raw)
}

// readWhole appends a value that is not to be taken apart.
func (r *reader) readWhole(raw []byte) error {
	if raw[0] == 'n' {
		return r.out.AppendNull()
	}
	if r.column.Hint == nil && r.changesType(raw) {
		return batch.ErrRetyped
	}
	r.guessed = r.guessed && string(raw) == "{}"
	switch raw[0] {
	case '"':
		text, err := unquote(nil, raw)
		if err != nil {
			return err
		}
		return r.appendString(text)
	case 't', 'f':
		return r.out.Append(cast.Bool(raw[0] == 't'))
	case '{', '[':
		if r.id != arrow.STRING {
			return fmt.Errorf("%s does not fit type %s", cast.Brief(raw), coltype.Name(r.out.Type()))
		}
		return r.out.Append(cast.String(textfile.View(raw)))
	}
	return r.out.Append(cast.Numeral(textfile.View(raw)))
}

// changesType reports whether the inference would have chosen another type, had it seen a value.
func (r *reader) changesType(raw []byte) bool {
	if r.id != arrow.STRING {
		return r.children != nil || typesOf(raw)&r.chosen == 0
	}
	return r.guessed && string(raw) != "{}" && (raw[0] != '"' || typesOf(raw) != infer.Text)
}

func (r *reader) appendString(text []byte) error {
	if r.id != arrow.BINARY {
		return r.out.Append(cast.String(textfile.View(text)))
	}
	return textfile.AppendBase64(r.out, text)
}
