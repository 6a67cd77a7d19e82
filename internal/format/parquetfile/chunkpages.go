package parquetfile

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"golang.org/x/sync/semaphore"

	"github.com/fabriclake/fabriclake/internal/fileio"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

// chunkPages holds the pages of a column chunk until its place in the file is
// known, so that the columns of a row group can be encoded side by side.
type chunkPages struct {
	meta       *metadata.ColumnChunkMetaDataBuilder
	store      *pageStore
	pages      []heldPage
	headerSums []byte
	info       metadata.ChunkMetaInfo // with offsets from the start of the chunk
	encodings  metadata.EncodingStats
}

func newChunkPages(meta *metadata.ColumnChunkMetaDataBuilder, store *pageStore) *chunkPages {
	return &chunkPages{meta: meta, store: store, encodings: metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{}}}
}

// size returns the length of the chunk so far.
func (p *chunkPages) size() int64 { return p.info.CompressedSize }

// insert puts a page at a place among the others, and returns its length as stored.
func (p *chunkPages) insert(at int, kind file.PageType, content []byte, entries int, encoding parquet.Encoding) (stored int64) {
	framePage(kind, content, entries, encoding, func(page, header []byte) {
		stored = int64(len(page))
		p.pages = slices.Insert(p.pages, at, p.store.hold(page))
		p.headerSums = slices.Insert(p.headerSums, at*headerSumDigits, []byte(headerSum(header))...)
		p.info.CompressedSize += stored
		p.info.UncompressedSize += int64(len(header) + len(content))
	})
	return stored
}

// addData adds a data page of so many entries.
func (p *chunkPages) addData(content []byte, entries int, encoding parquet.Encoding) {
	p.insert(len(p.pages), file.PageTypeDataPage, content, entries, encoding)
	p.info.NumValues += int64(entries)
	p.encodings.DataEncodingStats[encoding]++
}

// addDictionary puts a dictionary before the data pages.
func (p *chunkPages) addDictionary(content []byte, entries int) {
	encoding := parquet.Encodings.PlainDict
	p.info.DataPageOffset = p.insert(0, file.PageTypeDictionaryPage, content, entries, encoding)
	p.encodings.DictEncodingStats = map[parquet.Encoding]int32{encoding: 1}
}

// place completes the metadata of the chunk, which is to start at offset in the file.
func (p *chunkPages) place(offset int64) error {
	info, dictionary := p.info, p.info.DataPageOffset > 0
	info.IndexPageOffset = -1
	info.DataPageOffset += offset
	if dictionary {
		info.DictPageOffset = offset
	}
	if err := p.meta.Finish(info, dictionary, len(p.encodings.DataEncodingStats) > 1, p.encodings); err != nil {
		return err
	}
	// Finish lists the two kinds of data page in a map's order, and equal rows must give equal files.
	if kinds := p.meta.Contents().MetaData.EncodingStats; len(kinds) == 3 && kinds[1].Encoding < kinds[2].Encoding {
		kinds[1], kinds[2] = kinds[2], kinds[1]
	}
	var keys metadata.KeyValueMetadata
	err := keys.Append(headerSumsKey, string(p.headerSums))
	p.meta.Contents().MetaData.KeyValueMetadata = keys
	return err
}

func (p *chunkPages) release() {
	for _, page := range p.pages {
		batch.Scratch.Free(page.data)
	}
	p.pages = nil
}

// pageStore holds the pages of a row group: the first in memory, and the rest in
// a temporary file. Columns may call hold at the same time.
type pageStore struct {
	room *semaphore.Weighted // the bytes that may wait in memory

	mu     sync.Mutex
	inFile int64
	file   *fileio.Temp
	failed bool // the file could not be made or written
}

// heldPage is either data, or so many bytes at an offset of the temporary file.
type heldPage struct {
	data   []byte
	offset int64
	length int
	room   int64 // what it took of the store's
}

// hold keeps a copy of a page. If the temporary file fails it uses memory after all, and the store is full.
func (s *pageStore) hold(page []byte) heldPage {
	var held heldPage
	if s.room.TryAcquire(int64(len(page))) {
		held.room = int64(len(page))
	} else if offset, ok := s.spill(page); ok {
		return heldPage{offset: offset, length: len(page)}
	}
	held.data = batch.Scratch.Allocate(len(page))
	copy(held.data, page)
	return held
}

// spill adds a page to the temporary file, and reports whether it could.
func (s *pageStore) spill(page []byte) (offset int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offset = s.inFile
	s.failed = s.failed || s.write(page) != nil
	return offset, !s.failed
}

func (s *pageStore) write(page []byte) (err error) {
	if s.file == nil {
		if s.file, err = fileio.CreateTemp("fabriclake-*.pages"); err != nil {
			return err
		}
	}
	n, err := s.file.WriteAt(page, s.inFile)
	s.inFile += int64(n)
	return err
}

func (s *pageStore) copyTo(w io.Writer, page heldPage) error {
	data := page.data
	if data == nil {
		data = batch.Scratch.Allocate(page.length)
		defer batch.Scratch.Free(data)
		if _, err := s.file.ReadAt(data, page.offset); err != nil {
			return fmt.Errorf("read back a row group from the temporary folder: %w", err)
		}
	}
	_, err := w.Write(data)
	return err
}

// drain writes and frees all the pages of a row group, which makes room for another.
func (s *pageStore) drain(w io.Writer, pages []heldPage) (err error) {
	for _, page := range pages {
		if err == nil {
			err = s.copyTo(w, page)
		}
		batch.Scratch.Free(page.data)
		s.room.Release(page.room)
	}
	s.inFile, s.failed = 0, false
	return err
}

func (s *pageStore) discard() {
	s.file.Discard()
	s.file = nil
}
