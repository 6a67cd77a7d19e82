package parquetfile

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPageOfVersion2MayStoreNoBlockForNoValues(t *testing.T) {
	balanced(t)
	data := encodeWithArrow(t, column(t, "float", nil, nil), parquet.WithDataPageVersion(parquet.DataPageV2),
		parquet.WithStats(false), parquet.WithDictionaryDefault(false))
	_, length, err := parsePageHeader(data[len(magic):])
	require.NoError(t, err)
	const isFalse, isTrue = 0x12, 0x11 // is_compressed, the header's only boolean
	data[bytes.LastIndexByte(data[:len(magic)+length], isFalse)] = isTrue
	data = withFooter(t, data, func(m *metadata.FileMetaData) {
		require.NoError(t, m.RowGroups[0].Columns[0].MetaData.Codec.UnmarshalText([]byte("SNAPPY")))
	})
	assert.Equal(t, []string{"null", "null"}, collect(t, open(t, data).All(t.Context()).Batches))
}

func TestTheOlderLZ4IsReadWithAndWithoutHadoopsFrames(t *testing.T) {
	codec, err := compress.GetCodec(compress.Codecs.Lz4Raw)
	require.NoError(t, err)
	block := func(text string) []byte {
		return codec.Encode(make([]byte, codec.CompressBound(int64(len(text)))), []byte(text))
	}
	frame := func(text string) []byte {
		sizes := binary.BigEndian.AppendUint32(nil, uint32(len(text)))
		return append(binary.BigEndian.AppendUint32(sizes, uint32(len(block(text)))), block(text)...)
	}
	a, b := strings.Repeat("ab", 100), strings.Repeat("c", 50)
	for _, stored := range [][]byte{block(a + b), frame(a + b), slices.Concat(frame(a), frame(b))} {
		out := make([]byte, len(a+b))
		require.NoError(t, decompress(compress.Codecs.Lz4, out, stored))
		assert.Equal(t, a+b, string(out))
		assert.Error(t, decompress(compress.Codecs.Lz4, out, stored[:len(stored)-1]))
	}
}

func TestASnappyCopyFromNoDistanceIsRefused(t *testing.T) {
	const size, fourLiterals, copyFour = 12, 3 << 2, 1
	block := []byte{size, fourLiterals, 'a', 'b', 'c', 'd', copyFour, 4, copyFour, 8}
	out := make([]byte, size)
	require.NoError(t, decompress(compress.Codecs.Snappy, out, block))
	assert.Equal(t, "abcdabcdabcd", string(out))

	block[len(block)-1] = 0 // To S2, this repeats the distance before it.
	assert.Error(t, decompress(compress.Codecs.Snappy, out, block))
}

func TestAnUnknownLogicalTypeIsReadAsItsPhysicalType(t *testing.T) {
	data, _ := encode(t, nil, column(t, "date", int64(7)))
	data = withFooter(t, data, func(m *metadata.FileMetaData) { m.FileMetaData.Schema[1].ConvertedType = nil })
	// The union of logical types has its member 6, an empty struct. It has no member 9.
	at := bytes.LastIndex(data, []byte("\x01v\x6c\x6c\x00\x00"))
	require.Positive(t, at)
	data[at+3] = 0x9c
	assert.Equal(t, []string{"7"}, collect(t, open(t, data).All(t.Context()).Batches))
}

func TestAPageHeaderMaySpanWindows(t *testing.T) {
	balanced(t)
	long := strings.Repeat("x", remoteBytes/4)
	data := encodeWithArrow(t, column(t, "string", long), parquet.WithMaxStatsSize(1<<30), parquet.WithDictionaryDefault(false))
	got := readAll(t, open(t, data))
	require.Len(t, got, 1)
	assert.True(t, got[0].Column(0).ValueStr(0) == long)
}

// FuzzPageHeader checks that a header reads the same whatever follows it, and not at all if it is cut short.
func FuzzPageHeader(f *testing.F) {
	for _, kind := range []file.PageType{file.PageTypeDataPage, file.PageTypeDictionaryPage} {
		framePage(kind, []byte("content"), 3, parquet.Encodings.Plain, func(page, _ []byte) { f.Add(bytes.Clone(page)) })
	}
	f.Add([]byte("\x15\x06\x15\x04\x15\x04\x5c\x15\x04\x15\x04\x15\x04\x15\x00\x15\x04\x15\x00\x12\x1c\x18\x01a\x00\x00\x00\x04\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, length, err := parsePageHeader(data)
		if err != nil {
			return
		}
		alone, _, err := parsePageHeader(data[:length])
		require.NoError(t, err)
		require.Equal(t, h, alone)
		_, _, err = parsePageHeader(data[:length-1])
		require.Error(t, err)

		for _, codec := range []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Lz4} {
			p := pageReader{codec: codec, limit: 1 << 16}
			if p.checkHeader(h, nil) == nil && int(h.stored) <= len(data)-length && p.unpack(h, data[length:length+int(h.stored)]) == nil {
				require.Len(t, p.content.items, int(h.size))
			}
			p.content.release()
		}
	})
}
