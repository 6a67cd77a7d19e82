package parquetfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

// plainSource returns rows that no dictionary suits, and a file of them whose
// blocks come from another compressor than ours.
func plainSource(t *testing.T, writer string, pageBytes int64) (arrow.RecordBatch, []byte) {
	rec := generate(schemaOf(t, "id", "long", "note", "string", "rare", "string"), 90_000, func(row, column int) any {
		switch {
		case column == 0:
			return int64(row) * 7
		case column == 2 && row%3 == 0:
			return nil
		}
		return fmt.Sprintf("parcel %d left at door %d", row, row*row%97)
	})
	return rec, encodeWithArrow(t, rec, parquet.WithCreatedBy(writer), parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(pageBytes), parquet.WithMaxRowGroupLength(50_000))
}

// keptBatches reads a file with its pages. The batches last as long as the test.
func keptBatches(t *testing.T, data []byte) []arrow.RecordBatch {
	f := open(t, data)
	f.KeepPages()
	var batches []arrow.RecordBatch
	require.NoError(t, batch.Each(f.All(t.Context()).Batches, func(rec arrow.RecordBatch) error {
		rec.Retain()
		batches = append(batches, rec)
		return nil
	}))
	t.Cleanup(func() { batch.Release(batches...) })
	return batches
}

// lastBlock returns the end of the last page of a column.
func lastBlock(t *testing.T, data []byte, column int) []byte {
	groups := open(t, data).meta.RowGroups
	chunk := groups[len(groups)-1].Columns[column].MetaData
	return data[:chunk.DataPageOffset+chunk.TotalCompressedSize][chunk.DataPageOffset+chunk.TotalCompressedSize-4096:]
}

func TestThePagesOfAKnownWriterAreNotCompressedAgain(t *testing.T) {
	for writer, known := range map[string]bool{"parquet-cpp-arrow version 21.0.0": true, "home-made version 1": false} {
		t.Run(writer, func(t *testing.T) {
			balanced(t)
			rec, source := plainSource(t, writer, 1<<20)
			copied, summary := encode(t, nil, keptBatches(t, source)...)
			for column := range int(rec.NumCols()) {
				assert.Equal(t, known, bytes.Contains(copied, lastBlock(t, source, column)), "column %d", column)
			}
			assert.Equal(t, lines(rec), readWithArrow(t, copied))
			_, direct := encode(t, nil, rec)
			assert.Equal(t, direct.Columns, summary.Columns)
		})
	}
}

func TestKeptPagesNeverChangeRowsThatWereCutOrMoved(t *testing.T) {
	for seed, pageBytes := range []int64{20 << 10, 100 << 10, 1 << 20} {
		t.Run(fmt.Sprint(pageBytes), func(t *testing.T) {
			balanced(t)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			_, source := plainSource(t, "DuckDB version v1.5.1", pageBytes)
			var slices []arrow.RecordBatch
			for _, rec := range keptBatches(t, source) {
				for from := int64(0); from < rec.NumRows(); {
					to := min(from+1+random.Int64N(6000), rec.NumRows())
					slices = append(slices, rec.NewSlice(from, to))
					from = to + random.Int64N(4)/3 // A row is lost now and then.
				}
			}
			defer batch.Release(slices...)
			for range 3 {
				i, j := random.IntN(len(slices)), random.IntN(len(slices))
				slices[i], slices[j] = slices[j], slices[i]
			}
			copied, _ := encode(t, &WriterOptions{RowGroupBytes: 1 << 20}, slices...)
			assert.Equal(t, lines(slices...), readWithArrow(t, copied))
		})
	}
}

func TestKeptPagesEndWithAReadThatIsLeftEarly(t *testing.T) {
	balanced(t)
	_, source := plainSource(t, "DuckDB version v1.5.1", 20<<10)
	f := open(t, source)
	f.KeepPages()
	g, err := f.Start(t.Context(), 0, []int{0, 1, 2}, 50_000)
	require.NoError(t, err)
	assert.Len(t, collect(t, g.Range(t.Context(), 30_000, 100)), 100)
	g.Close()
	pagesByBuffer.Range(func(any, any) bool { return assert.Fail(t, "a page outlives its array") })
}
