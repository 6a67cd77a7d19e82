package parquetfile

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/fabriclake/fabriclake/internal/format/parquetfile/arrowpage"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
)

// maxBoundBytes is the longest value that a row group's statistics hold.
const maxBoundBytes = 1024

// columnWriter writes one leaf of the schema: a chunk in each row group.
type columnWriter struct {
	path     []step
	dataType arrow.DataType
	values   valueList
	descr    *schema.Column

	chunk          *chunkWriter // nil between row groups
	total          ColumnSummary
	anyNaN, filled bool // in the file; filled means a value other than null
}

func (c *columnWriter) write(rec arrow.RecordBatch) error {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	arr := rec.Column(c.path[0].index)
	step := rowsAtATime(arr, c.chunk.pageBytes)
	var to int
	for from := 0; from < arr.Len(); from = to {
		var s shredded
		var err error
		if to, err = c.endOfStep(arr, from, min(from+step, arr.Len())); err == nil {
			s, err = w.shred(arr, c.path, from, to)
		}
		if err == nil {
			err = checkPrecision(s)
		}
		if err != nil {
			return &batch.ValueError{Column: c.path[0].name, Err: err}
		}
		if err := c.chunk.write(s, w); err != nil {
			return err
		}
	}
	return nil
}

// endOfStep moves the end of some rows back until their lists are not too long to
// encode at once. It refuses a row that could not be read back.
func (c *columnWriter) endOfStep(arr arrow.Array, from, to int) (int, error) {
	entries := countEntries(arr, c.path, from, to)
	for entries > 16*stride && to-from > 1 {
		to = (from + to) / 2
		entries = countEntries(arr, c.path, from, to)
	}
	if entries > maxEntries {
		return 0, cast.Invalid("the arrays or maps of one row hold more than the limit of %d elements", maxEntries-1)
	}
	return to, nil
}

// rowsAtATime is a stride, or less where long text would run far over a page.
func rowsAtATime(arr arrow.Array, pageBytes int) int {
	text, ok := arr.(array.BinaryLike)
	if !ok || arr.Len() == 0 {
		return stride
	}
	return min(stride, 1+pageBytes/4/(1+len(text.ValueBytes())/arr.Len()))
}

// finishChunk encodes the last page of the chunk, and gives it its statistics.
func (c *columnWriter) finishChunk() error {
	if err := c.chunk.finish(); err != nil {
		return err
	}
	e := c.values.extremes()
	stats := metadata.EncodedStatistics{Signed: c.descr.SortOrder() == schema.SortSIGNED && c.descr.TypeLength() <= 0}
	stats.SetNullCount(c.chunk.nulls)
	// Readers differ on where NaN sorts, so a chunk that holds one has no bounds.
	if e.min != nil && !e.nan && max(len(e.min), len(e.max)) <= maxBoundBytes {
		stats.SetMin(e.min).SetMax(e.max)
	}
	c.chunk.pages.meta.SetStats(stats)
	c.addToTotal(e)
	return nil
}

func (c *columnWriter) addToTotal(e extremes) {
	c.total.Nulls += c.chunk.nulls
	c.anyNaN, c.filled = c.anyNaN || e.nan, c.filled || c.chunk.count > 0
	if e.min == nil {
		return
	}
	physical := c.descr.PhysicalType()
	if lo := decodeBound(e.min, physical, c.dataType); c.total.Min == nil || cast.Compare(lo, c.total.Min) < 0 {
		c.total.Min = lo
	}
	if hi := decodeBound(e.max, physical, c.dataType); c.total.Max == nil || cast.Compare(hi, c.total.Max) > 0 {
		c.total.Max = hi
	}
}

func (c *columnWriter) summary() ColumnSummary {
	s := c.total
	s.Type, s.Path = c.dataType, c.descr.ColumnPath()
	s.NoNulls, s.AllNull = s.Nulls == 0, !c.filled
	s.NoNaN = arrow.IsFloating(c.dataType.ID()) && !c.anyNaN
	return s
}

// release frees the chunk, whether or not it was finished.
func (c *columnWriter) release() {
	if c.chunk != nil {
		c.chunk.release()
		c.chunk = nil
	}
}

const (
	// trialValues is how many values show whether a dictionary pays.
	trialValues = 4 * stride
	// maxPageIndices leaves time for the trial before the first page, unless nulls
	// or a small share of memory fill that early.
	maxPageIndices = trialValues + 3*stride
)

// chunkLimits are a column's share of the memory of a file.
type chunkLimits struct {
	pageBytes              int
	dictBytes, dictEntries int // 0 for no dictionary
}

// chunkWriter cuts one column chunk into pages. Those hold dictionary indices
// for as long as that pays, and plain values from then on.
type chunkWriter struct {
	chunkLimits
	descr  *schema.Column
	pages  *chunkPages
	values valueList // the entries of dict, or else those of the page
	dict   *keyIndex
	useful int // the size up to which the dictionary pays

	// The page under way.
	entries  int
	def, rep vector[int16] // def leaves out the last entries, as long as none is null or nested
	indices  vector[int32]

	count, nulls int64
}

func newChunkWriter(descr *schema.Column, limits chunkLimits, values valueList, pages *chunkPages) *chunkWriter {
	c := &chunkWriter{chunkLimits: limits, descr: descr, pages: pages, values: values}
	if _, ok := values.(dictionaryList); ok && limits.dictEntries > 0 {
		c.dict = newKeyIndex()
	}
	return c
}

// write adds whole rows, so that no page splits one.
func (c *chunkWriter) write(s shredded, w *workspace) error {
	if highest := c.descr.MaxDefinitionLevel(); highest > 0 && len(s.def) > 0 {
		fill(c.def.extend(c.entries-len(c.def.items)), highest)
		c.def.append(s.def...)
	}
	if c.descr.MaxRepetitionLevel() > 0 {
		c.rep.append(s.rep...)
	}
	entries := max(len(s.def), s.len())
	c.entries += entries
	c.count += int64(s.len())
	c.nulls += int64(entries - s.len())
	if c.dict == nil {
		c.values.add(s, w)
	} else if !c.number(s, w) {
		if err := c.endDictionary(); err != nil {
			return err
		}
	}
	if c.isPageFull() {
		return c.endPage()
	}
	return nil
}

// number adds values by their indices, and reports whether to go on so. After its
// trial a dictionary must pay, or at least look as if it will hold all the values
// to come: prices, say, take a while to repeat.
func (c *chunkWriter) number(s shredded, w *workspace) bool {
	before, indices := c.values.len(), c.indices.extend(s.len())
	c.useful += c.values.(dictionaryList).number(s, w, c.dict, indices)
	distinct, most := float64(c.values.len()), float64(c.dictEntries)
	// Values such as sorted ids never come back, and Snappy finds their runs as well.
	movesOn := before > trialValues && len(indices) > stride/4 && int(slices.Min(indices)) >= before-1
	if distinct > most || c.values.size() > c.dictBytes || movesOn {
		return false
	}
	most = min(most, distinct*float64(c.dictBytes)/float64(c.values.size()+1))
	expected := most * -math.Expm1(-float64(c.count)/most) // of random draws from so many
	return c.count < trialValues || c.dictionaryPays() || distinct <= expected
}

func (c *chunkWriter) dictionaryPays() bool { return c.count > 0 && c.values.size() <= c.useful }

func (c *chunkWriter) isPageFull() bool {
	const levelBytes, indexBytes = 2, 4 // while they are held
	if c.dict != nil {
		return c.entries >= min(maxPageIndices, c.pageBytes/indexBytes)
	}
	return max(c.values.size(), levelBytes*c.entries) >= c.pageBytes
}

// putLevels passes take the levels of the page, if the column has any.
func (c *chunkWriter) putLevels(take func([]byte)) error {
	switch highest := c.descr.MaxDefinitionLevel(); {
	case highest == 0:
	case len(c.def.items) == 0:
		take(noNullLevels(c.entries, highest))
	default:
		fill(c.def.extend(c.entries-len(c.def.items)), highest)
		return arrowpage.Levels(c.descr, c.def.items, c.rep.items, take)
	}
	return nil
}

func (c *chunkWriter) endPage() error {
	if c.entries == 0 {
		return nil
	}
	var content vector[byte]
	defer content.release()
	take := func(part []byte) { content.append(part...) }
	encoding, putValues := parquet.Encodings.Plain, c.values.put
	if c.dict != nil {
		encoding = parquet.Encodings.PlainDict
		putValues = func(take func([]byte)) error { return arrowpage.Indices(c.indices.items, c.values.len(), take) }
	}
	if err := errors.Join(c.putLevels(take), putValues(take)); err != nil {
		return err
	}
	c.pages.addData(content.items, c.entries, encoding)
	if c.dict == nil {
		c.values.clear()
	}
	c.entries = 0
	c.def.resize(0)
	c.rep.resize(0)
	c.indices.resize(0)
	return nil
}

// endDictionary turns to plain values. A dictionary that does not pay leaves no
// trace, unless a page refers to it already.
func (c *chunkWriter) endDictionary() error {
	defer c.releaseDictionary()
	if c.pages.size() == 0 && !c.dictionaryPays() {
		c.values.(dictionaryList).expand(c.indices.items)
		return nil
	}
	if err := c.endPage(); err != nil {
		return err
	}
	defer c.values.release() // A page needs less room.
	return c.values.put(func(content []byte) { c.pages.addDictionary(content, c.values.len()) })
}

// finish encodes all that is held.
func (c *chunkWriter) finish() error {
	if c.dict != nil {
		if err := c.endDictionary(); err != nil {
			return err
		}
	}
	return c.endPage()
}

// size estimates the bytes that the chunk will take.
func (c *chunkWriter) size() int64 {
	uncompressed := c.values.size()
	if c.dict != nil {
		uncompressed += len(c.indices.items) * bits.Len(uint(c.values.len())) / 8
	}
	return c.pages.size() + int64(uncompressed/2)
}

func (c *chunkWriter) releaseDictionary() {
	if c.dict != nil {
		c.dict.release()
		c.indices.release()
		c.dict = nil
	}
}

func (c *chunkWriter) release() {
	c.releaseDictionary()
	c.values.release()
	c.def.release()
	c.rep.release()
	c.pages.release()
}
