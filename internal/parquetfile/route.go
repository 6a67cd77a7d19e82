package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// router sends each data page of a chunk to one of two of arrow-go's column
// readers. Most columns allow nulls and most pages have none, and to spell out
// their definition levels would take a tenth of a scan. So such a page goes to a
// reader that takes the column for a required one.
type router struct {
	pages      file.PageReader
	column     *schema.Column
	mem        memory.Allocator
	dictionary *file.DictionaryPage

	withLevels, bare *lane // each nil until it is needed
	current          *lane
	left             int // entries of the current page
}

// ready makes sure that the current lane has entries to decode.
func (r *router) ready() error {
	for r.left <= 0 {
		if !r.pages.Next() {
			return cmp.Or(r.pages.Err(), errUneven)
		}
		if err := r.route(r.pages.Page()); err != nil {
			return err
		}
	}
	if !r.current.reader.HasNext() {
		return cmp.Or(r.current.reader.Err(), errUneven)
	}
	return nil
}

func (r *router) route(page file.Page) error {
	if page.Type() == file.PageTypeDictionaryPage {
		if r.dictionary != nil {
			return errors.New("it has two dictionaries")
		}
		// The page is recycled with the next one, but its bytes last as long as the chunk.
		r.dictionary = file.NewDictionaryPage(memory.NewBufferBytes(page.Data()), page.NumValues(), parquet.Encoding(page.Encoding()))
		return nil
	}
	if r.left = int(page.NumValues()); r.left == 0 {
		return nil // arrow-go would take it for the end.
	}
	if values := r.withoutLevels(page); values != nil {
		r.send(values, &r.bare, 0)
	} else {
		r.send(page, &r.withLevels, r.column.MaxDefinitionLevel())
	}
	return nil
}

func (r *router) send(page file.Page, to **lane, def int16) {
	if *to == nil {
		column := schema.NewColumn(r.column.SchemaNode().(*schema.PrimitiveNode), def, r.column.MaxRepetitionLevel())
		*to = &lane{router: r}
		(*to).reader = file.NewColumnReader(column, *to, r.mem, nil) //nolint:staticcheck // No other takes a page reader.
	}
	r.current = *to
	r.current.page, r.current.unseen = page, true
}

// withoutLevels returns a page as a required column would store it, or nil
// unless its levels are what writers make of no nulls: one run of the highest.
func (r *router) withoutLevels(page file.Page) file.Page {
	def := r.column.MaxDefinitionLevel()
	if r.column.MaxRepetitionLevel() > 0 || def > 0xff {
		return nil
	}
	if def == 0 {
		return page
	}
	run := append(binary.AppendUvarint(make([]byte, 0, 8), uint64(page.NumValues())<<1), byte(def))
	switch p := page.(type) {
	case *file.DataPageV1:
		values, ok := bytes.CutPrefix(p.Data(), append(binary.LittleEndian.AppendUint32(make([]byte, 0, 16), uint32(len(run))), run...))
		if rle := parquet.Encodings.RLE; ok && p.DefinitionLevelEncoding() == rle {
			return file.NewDataPageV1(memory.NewBufferBytes(values), p.NumValues(), parquet.Encoding(p.Encoding()), rle, rle, int32(len(values)))
		}
	case *file.DataPageV2: // Its header says where the values start.
		if p.RepetitionLevelByteLen() == 0 && int(p.DefinitionLevelByteLen()) == len(run) && bytes.HasPrefix(p.Data(), run) {
			return p
		}
	}
	return nil
}

// release frees the pages. The lanes hold no pooled memory of their own.
func (r *router) release() { _ = r.pages.Close() }

// lane is a column reader, and the page reader that gives it one page at a time.
type lane struct {
	file.PageReader // nil: reading pages in order needs only the methods below

	router *router
	reader file.ColumnChunkReader
	page   file.Page
	unseen bool
}

func (l *lane) Next() (found bool) {
	found, l.unseen = l.unseen, false
	return found
}

func (l *lane) Page() file.Page { return l.page }

func (*lane) Err() error { return nil }

func (l *lane) GetDictionaryPage() (*file.DictionaryPage, error) { return l.router.dictionary, nil }
