package parquetfile

// A stored page is a header and a compressed block. They are framed here, since
// arrow-go neither writes nor checks checksums, and believes the sizes in a header.

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/thrift/lib/go/thrift"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

// maxHeaderBytes is the longest header that is read. Statistics make some long.
const maxHeaderBytes = 16 << 20

// pageHeader is the format's PageHeader, with the header of its kind of page folded in.
type pageHeader struct {
	kind                     int32 // a file.PageType
	size, stored             int32 // the bytes of the page, before and after compression
	checksum                 int32
	entries, encoding        int32
	defEncoding, repEncoding int32 // in version 1
	nulls, rows              int32 // in version 2, as are the next two
	defBytes, repBytes       int32

	hasChecksum, uncompressed bool
}

func (h *pageHeader) isData() bool {
	return file.PageType(h.kind) == file.PageTypeDataPage || file.PageType(h.kind) == file.PageTypeDataPageV2
}

// The ids of the fields of PageHeader that hold the header of each kind of page.
const dataHeaderID, dictionaryHeaderID, dataV2HeaderID = 5, 7, 8

// numbers returns the leading fields of PageHeader, which are all of 32 bits.
func (h *pageHeader) numbers() []*int32 { return []*int32{&h.kind, &h.size, &h.stored, &h.checksum} }

// innerNumbers returns those of the struct that has an id in PageHeader.
func (h *pageHeader) innerNumbers(id int16) []*int32 {
	switch id {
	case dataHeaderID:
		return []*int32{&h.entries, &h.encoding, &h.defEncoding, &h.repEncoding}
	case dictionaryHeaderID:
		return []*int32{&h.entries, &h.encoding}
	case dataV2HeaderID:
		return []*int32{&h.entries, &h.nulls, &h.rows, &h.encoding, &h.defBytes, &h.repBytes}
	}
	return nil
}

// append adds the header of a dictionary or of a data page of version 1, in Thrift's compact protocol.
func (h *pageHeader) append(out []byte) []byte {
	appendNumbers := func(numbers []*int32) {
		for _, n := range numbers {
			out = binary.AppendVarint(append(out, 1<<4|thrift.COMPACT_I32), int64(*n))
		}
	}
	id := int16(dataHeaderID)
	if file.PageType(h.kind) == file.PageTypeDictionaryPage {
		id = dictionaryHeaderID
	}
	appendNumbers(h.numbers())
	out = append(out, byte(int(id)-len(h.numbers()))<<4|thrift.COMPACT_STRUCT)
	appendNumbers(h.innerNumbers(id))
	return append(out, thrift.STOP, thrift.STOP)
}

// parsePageHeader returns the header that data starts with, and its length.
func parsePageHeader(data []byte) (h pageHeader, length int, err error) {
	checksumField, compressedField := thriftField{4, thrift.I32}, thriftField{7, thrift.BOOL}
	r := newThriftReader(data)
	readNumber := func(f thriftField, numbers []*int32) bool {
		found := f.kind == thrift.I32 && f.id >= 1 && int(f.id) <= len(numbers)
		if found {
			*numbers[f.id-1] = r.number()
		}
		return found
	}
	r.fields(func(outer thriftField) bool {
		h.hasChecksum = h.hasChecksum || outer == checksumField
		numbers := h.innerNumbers(outer.id)
		if numbers == nil || outer.kind != thrift.STRUCT {
			return readNumber(outer, h.numbers())
		}
		r.fields(func(f thriftField) bool {
			if outer.id == dataV2HeaderID && f == compressedField {
				h.uncompressed = !r.boolean()
				return true
			}
			return readNumber(f, numbers)
		})
		return true
	})
	return h, len(data) - r.unread.Len(), r.err
}

// headerSumsKey names, in the metadata of each chunk that we write, a checksum of each
// of its page headers in turn. The format's own checksum leaves the header out.
const headerSumsKey, headerSumDigits = "fabriclake.crc", 4

func headerSum(header []byte) string { return fmt.Sprintf("%04x", uint16(crc32.ChecksumIEEE(header))) }

// lengthBytes is what a page spends on the length of a value, or of its levels.
const lengthBytes = 4

// noNullLevels returns the definition levels that writers give a page of version 1
// with no nulls: their length, and one run of the highest, which is below 256.
func noNullLevels(entries int, highest int16) []byte {
	levels := append(binary.AppendUvarint(make([]byte, lengthBytes, 16), uint64(entries)<<1), byte(highest))
	binary.LittleEndian.PutUint32(levels, uint32(len(levels)-lengthBytes))
	return levels
}

// framePage compresses content, and passes use the page as stored and the header
// at its start. It must not keep them.
func framePage(kind file.PageType, content []byte, entries int, encoding parquet.Encoding, use func(page, header []byte)) {
	const headerRoom = 64
	space := batch.Scratch.Allocate(headerRoom + s2.MaxEncodedLen(len(content)))
	defer batch.Scratch.Free(space)
	block := s2.EncodeSnappy(space[headerRoom:], content) // the faster of the two encoders in arrow-go's own library
	h := pageHeader{
		kind: int32(kind), size: int32(len(content)), stored: int32(len(block)), checksum: int32(crc32.ChecksumIEEE(block)),
		entries: int32(entries), encoding: int32(encoding), defEncoding: int32(parquet.Encodings.RLE), repEncoding: int32(parquet.Encodings.RLE),
	}
	header := h.append(space[:0])
	page := space[headerRoom-len(header) : headerRoom+len(block)]
	use(page, page[:copy(page, header)])
}

var errChecksum = errors.New("a page does not match its checksum")

// pageReader checks and decompresses the pages of a column chunk.
type pageReader struct {
	source     *chunkBytes
	codec      compress.Compression
	limit      int64  // the most bytes that an undamaged page can have
	headerSums string // of the pages that are left, if the file has them
	unwanted   int64  // entries; data pages that lie wholly within them are not unpacked
	content    vector[byte]
}

// pageLimit returns the most memory that an undamaged page of a chunk can need.
func pageLimit(codec compress.Compression, stored, claimed int64) int64 {
	const snappyRatio, slack = 32, 1 << 20
	if codec == compress.Codecs.Uncompressed || codec == compress.Codecs.Snappy {
		return stored*snappyRatio + slack
	}
	return max(claimed, stored*snappyRatio) + slack
}

// next returns a page that is valid until the next call.
func (p *pageReader) next() (file.Page, error) {
	for {
		h, err := p.readHeader()
		if err != nil {
			return nil, err
		}
		if h.isData() && h.entries > 0 && int64(h.entries) <= p.unwanted {
			p.unwanted -= int64(h.entries)
			if err := p.source.take(int(h.stored), func([]byte) error { return nil }); err != nil {
				return nil, err
			}
			continue
		}
		if err := p.source.take(int(h.stored), func(stored []byte) error { return p.unpack(h, stored) }); err != nil {
			return nil, err
		}
		content, encoding := memory.NewBufferBytes(p.content.items), parquet.Encoding(h.encoding)
		switch file.PageType(h.kind) {
		case file.PageTypeDictionaryPage:
			return file.NewDictionaryPage(content, h.entries, encoding), nil
		case file.PageTypeDataPage:
			return file.NewDataPageV1(content, h.entries, encoding, parquet.Encoding(h.defEncoding), parquet.Encoding(h.repEncoding), h.size), nil
		case file.PageTypeDataPageV2:
			return file.NewDataPageV2(content, h.entries, h.nulls, h.rows, encoding, h.defBytes, h.repBytes, h.size, false), nil
		} // The format lets a reader skip any other kind.
	}
}

func (p *pageReader) readHeader() (pageHeader, error) {
	for wanted := 1; ; {
		data, err := p.source.peek(wanted)
		if errors.Is(err, io.EOF) && len(data) == 0 {
			return pageHeader{}, errRowCount
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return pageHeader{}, err
		}
		if h, length, parseErr := parsePageHeader(data); parseErr == nil {
			p.source.skip(length)
			return h, p.checkHeader(h, data[:length])
		}
		if err != nil || len(data) >= maxHeaderBytes {
			return pageHeader{}, errors.New("the header of a page is malformed")
		}
		wanted = 2 * len(data) // It may only be cut off by the end of the window.
	}
}

func (p *pageReader) checkHeader(h pageHeader, stored []byte) error {
	if len(p.headerSums) >= headerSumDigits {
		if headerSum(stored) != p.headerSums[:headerSumDigits] {
			return errChecksum
		}
		p.headerSums = p.headerSums[headerSumDigits:]
	}
	if min(h.size, h.stored, h.entries, h.defBytes, h.repBytes) < 0 || int64(h.size) > p.limit ||
		int64(h.defBytes)+int64(h.repBytes) > int64(min(h.size, h.stored)) {
		return fmt.Errorf("a page claims %d entries in %d bytes", h.entries, h.size)
	}
	return nil
}

// unpack fills content from the stored bytes of a page.
func (p *pageReader) unpack(h pageHeader, stored []byte) error {
	if h.hasChecksum && crc32.ChecksumIEEE(stored) != uint32(h.checksum) {
		return errChecksum
	}
	p.content.resize(0)
	content, codec := p.content.resize(int(h.size)), p.codec
	levels := copy(content, stored[:h.defBytes+h.repBytes]) // Version 2 leaves them uncompressed.
	if h.uncompressed {
		codec = compress.Codecs.Uncompressed
	}
	return decompress(codec, content[levels:], stored[levels:])
}

func (p *pageReader) release() {
	p.content.release()
	p.source.release()
}

var errPageSize = errors.New("a page does not have the size that it claims")

// decompress fills all of out from a block.
func decompress(codec compress.Compression, out, block []byte) error {
	if len(out) == 0 {
		return nil // Some writers then store no block at all, which a codec would refuse.
	}
	if statedSize(codec, block) > uint64(len(out)) {
		return errPageSize
	}
	if codec == compress.Codecs.Lz4 {
		// Writers have meant two things by this codec, and only trying tells them apart.
		if decompressHadoopLZ4(out, block) {
			return nil
		}
		codec = compress.Codecs.Lz4Raw
	}
	decoded, err := decodeBlock(codec, out, block)
	if err != nil || len(decoded) != len(out) {
		return cmp.Or(err, errPageSize)
	}
	copy(out, decoded) // Free, unless the codec chose other memory.
	return nil
}

func decodeBlock(codec compress.Compression, out, block []byte) ([]byte, error) {
	if codec == compress.Codecs.Snappy {
		// arrow-go decodes it as S2, which gives a meaning to some damage that Snappy refuses.
		return snappy.Decode(out, block)
	}
	decoder, err := compress.GetCodec(codec)
	if err != nil {
		return nil, err
	}
	return compress.Decode(decoder, out, block)
}

// statedSize returns what a codec would allocate for a block, or 0 if the block does not say.
func statedSize(codec compress.Compression, block []byte) uint64 {
	switch codec {
	case compress.Codecs.Snappy:
		size, _ := snappy.DecodedLen(block)
		return uint64(size)
	case compress.Codecs.Zstd:
		var header zstd.Header
		_ = header.Decode(block)
		return header.FrameContentSize
	}
	return 0
}

// decompressHadoopLZ4 reports whether it could fill out from frames that each hold
// two big-endian sizes, before and after compression, and a block.
func decompressHadoopLZ4(out, frames []byte) bool {
	const sizesBytes = 8
	for len(frames) >= sizesBytes {
		size, stored := int64(binary.BigEndian.Uint32(frames)), int64(binary.BigEndian.Uint32(frames[4:]))
		frames = frames[sizesBytes:]
		if size > int64(len(out)) || stored > int64(len(frames)) || decompress(compress.Codecs.Lz4Raw, out[:size], frames[:stored]) != nil {
			return false
		}
		out, frames = out[size:], frames[stored:]
	}
	return len(out) == 0 && len(frames) == 0
}
