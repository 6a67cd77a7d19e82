package parquetfile

// Compressing is the largest cost of a write, and rows that come from Parquet were
// compressed before. So a reader can keep its plain pages beside the arrays that it
// makes. A writer that meets such an array cuts its own pages at the same rows, and
// uses the source's compressed block wherever the two pages are equal, byte for byte.
// Whatever happens to the rows on the way can therefore cost time, but change nothing.

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	// minKeptPageBytes keeps a source's tiny pages from cutting up ours.
	minKeptPageBytes = 16 << 10
	// maxKeptBytes is the most that a page of every column may take, for pages to be kept.
	maxKeptBytes = 12 << 20
)

// plainSnappyWriters are known to write Snappy that every engine reads. Our decoder
// also takes S2's extensions, which must not get into a table.
var plainSnappyWriters = []string{"fabriclake ", "parquet-mr ", "parquet-cpp", "parquet-rs ", "DuckDB", "Polars"}

// KeepPages is for rows that will be written as Parquet again. Each batch then holds
// some stored pages until it is released. It must come before any read.
func (f *File) KeepPages() {
	f.keepsPages = slices.ContainsFunc(plainSnappyWriters, func(name string) bool { return strings.HasPrefix(f.meta.GetCreatedBy(), name) })
}

// keepsPagesOf reports whether the pages of a row group are kept.
func (f *File) keepsPagesOf(rowGroup int) bool {
	var total int64
	for leaf := 0; f.keepsPages && leaf < f.meta.NumColumns(); leaf++ {
		_, page, _ := f.chunkSizes(rowGroup, leaf)
		total += page
	}
	return f.keepsPages && total <= maxKeptBytes
}

// keptPage is a data page before and after compression. Its last user frees it.
type keptPage struct {
	content, block vector[byte]
	entries        int
	left           int64 // the rows from its first to the end of its chunk
	users          atomic.Int32
}

func (p *keptPage) retain() *keptPage {
	p.users.Add(1)
	return p
}

func (p *keptPage) release() {
	if p != nil && p.users.Add(-1) == 0 {
		p.content.release()
		p.block.release()
	}
}

// equals reports whether there is a page, and its content is just these levels and values.
func (p *keptPage) equals(levels, values []byte) bool {
	return p != nil && bytes.HasPrefix(p.content.items, levels) && bytes.Equal(p.content.items[len(levels):], values)
}

// pageKeeper keeps the pages of a chunk in which each entry is a row, until arrays hold them.
type pageKeeper struct {
	left    int64     // the rows that are in no page yet
	current *keptPage // the one being decoded, if it is kept
	waiting []*keptPage
}

// pass notes the start of a page, and frees the one before.
func (k *pageKeeper) pass(h pageHeader) {
	k.current.release()
	k.current = nil
	if h.isData() {
		k.left -= int64(h.entries)
	}
}

// keep takes over the content of the latest page, which is one Snappy block, if a writer
// could make an equal one.
func (k *pageKeeper) keep(h pageHeader, content *vector[byte], block []byte) {
	if file.PageType(h.kind) != file.PageTypeDataPage || parquet.Encoding(h.encoding) != parquet.Encodings.Plain ||
		h.size < minKeptPageBytes || h.size > maxKeptBytes {
		return
	}
	page := &keptPage{content: *content, entries: int(h.entries), left: k.left + int64(h.entries)}
	page.block.append(block...)
	k.current, k.waiting, *content = page.retain(), append(k.waiting, page.retain()), vector[byte]{}
}

// attach gives new data the pages that start in it. left counts its rows and those after it.
func (k *pageKeeper) attach(data arrow.ArrayData, left int64) {
	n := 0
	for n < len(k.waiting) && k.waiting[n].left > left-int64(data.Len()) {
		n++
	}
	if n == 0 {
		return
	}
	held := &heldPages{values: data.Buffers()[1], left: left, pages: k.waiting[:n]}
	held.key = memory.NewBufferWithAllocator(held.values.Bytes(), held)
	data.Buffers()[1], k.waiting = held.key, k.waiting[n:]
	pagesByBuffer.Store(held.key, held)
}

func (k *pageKeeper) release() {
	for _, page := range append(k.waiting, k.current) {
		page.release()
	}
}

// pagesByBuffer has the *heldPages of each buffer of values that has any. An array has
// no room for them, and its buffer is what stays the same when it is sliced or renamed.
var pagesByBuffer sync.Map

// heldPages are the pages that start in one array. As the allocator of its values, they end with those.
type heldPages struct {
	memory.Allocator // nil: a buffer that cannot grow needs only Free

	key, values *memory.Buffer
	left        int64 // the rows from the array's first to the end of its chunk
	pages       []*keptPage
}

func (h *heldPages) Free([]byte) {
	pagesByBuffer.Delete(h.key)
	h.values.Release()
	for _, page := range h.pages {
		page.release()
	}
}

// pageAt returns the kept page that starts at a row of an array, if any, and the
// row at which the next one starts, or else the array's length.
func pageAt(arr arrow.Array, row int) (page *keptPage, next int) {
	next = arr.Len()
	buffers := arr.Data().Buffers()
	if len(buffers) < 2 {
		return nil, next
	}
	found, ok := pagesByBuffer.Load(buffers[1])
	if !ok {
		return nil, next
	}
	held := found.(*heldPages)
	for _, p := range held.pages {
		if start := int(held.left-p.left) - arr.Data().Offset(); start == row {
			page = p
		} else if start > row {
			next = min(next, start)
		}
	}
	return page, next
}
