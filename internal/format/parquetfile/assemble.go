package parquetfile

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

var errRowCount = errors.New("it does not hold the rows that the footer promises")

// read decodes the next rows of the column, or fewer if they are very long. left
// is how many the row group still has.
func (c *columnReader) read(rows int, left int64) (err error) {
	for _, leaf := range c.leaves {
		if leaf.filled, err = leaf.fill(rows); err != nil {
			return err
		}
		rows = leaf.filled
	}
	for _, leaf := range c.leaves {
		leaf.choose(rows)
		if int64(rows) == left && leaf.loaded < leaf.held() {
			return errRowCount
		}
	}
	data, err := c.assemble(c.node, rows)
	if err != nil {
		return err
	}
	defer data.Release()
	c.result = array.MakeFromData(data)
	return nil
}

// skip passes over so many rows, which are not the last of the left that the row group
// has. Those in a page with wanted rows, and all of a nested column, must be decoded,
// which it does at most step at a time.
func (c *columnReader) skip(rows, left, step int64) error {
	after := left - rows
	for rows > 0 {
		next := min(rows, step)
		if leaf := c.leaves[0]; len(c.leaves) == 1 && leaf.rep == 0 { // Each entry is a row.
			skipped, err := leaf.skipPages(rows)
			rows -= skipped
			if err != nil || rows == 0 {
				return err
			}
			next = min(rows, step, int64(leaf.chunk.left))
		}
		if err := c.read(int(next), after+rows); err != nil {
			return err
		}
		rows -= int64(c.result.Len())
		c.result.Release()
		c.result = nil
	}
	return nil
}

// assemble builds an array of a known length from the entries that the leaves have loaded.
func (c *columnReader) assemble(n *node, length int) (arrow.ArrayData, error) {
	first, _ := slices.BinarySearch(c.places, n.leaf)
	leaf := c.leaves[first]
	valid, nulls, err := leaf.validity(n.levels, length)
	if err != nil {
		return nil, err
	}
	if valid != nil {
		defer valid.Release()
	}
	if len(n.children) == 0 {
		return leaf.values.take(length, nulls, valid), nil
	}
	buffers, inner := []*memory.Buffer{valid}, length
	if n.isList() {
		offsets := batch.NewBuffer(batch.Scratch, 4*(length+1))
		defer offsets.Release()
		buffers = append(buffers, offsets)
		if inner, err = leaf.offsets(n.levels, view[int32](offsets.Bytes())); err != nil {
			return nil, err
		}
	}
	children := make([]arrow.ArrayData, len(n.children))
	for i, child := range n.children {
		if children[i], err = c.assemble(child, inner); err != nil {
			return nil, err
		}
		defer children[i].Release()
	}
	return array.NewData(n.field.Type, length, buffers, children, nulls, 0), nil
}

// validity returns the bitmap of a node above or at the leaf, or nil if it has no nulls.
func (r *leafReader) validity(at levels, length int) (valid *memory.Buffer, nulls int, err error) {
	if r.dense {
		return nil, 0, nil
	}
	if r.rep == 0 { // Each entry is a row.
		valid = batch.NewBuffer(batch.Scratch, (length+7)/8)
		nulls = markRows(valid.Bytes(), r.defs.items[:length], at.def)
		if nulls == 0 {
			valid.Release()
			valid = nil
		}
		return valid, nulls, nil
	}
	slots, values := r.countSlots(at)
	if slots != length {
		return nil, 0, errRowCount
	}
	if values < slots {
		valid = batch.NewBuffer(batch.Allocator, (length+7)/8)
		r.markSlots(valid.Bytes(), at)
	}
	return valid, slots - values, nil
}

// atLeast is 1 if a level reaches a bound, and otherwise 0. It takes no branch,
// since where nulls and the ends of lists fall is hard to foresee.
func atLeast(level, bound int16) int { return int(uint16(bound-1-level) >> 15) }

// markRows sets the bit of each level that reaches def, and returns how many do not.
func markRows(bitmap []byte, defs []int16, def int16) (nulls int) {
	for i := range bitmap {
		var packed byte
		for bit, level := range defs[8*i : min(8*i+8, len(defs))] {
			packed |= byte(atLeast(level, def)) << (bit & 7)
		}
		bitmap[i] = packed
	}
	return len(defs) - bitutil.CountSetBits(bitmap, 0, len(defs))
}

// starts is 1 if an entry starts a slot of the array at these levels, and otherwise 0.
func (at levels) starts(def, rep int16) int { return atLeast(at.rep, rep) & atLeast(def, at.slot) }

// countSlots returns the slots of the array at some levels, and how many are not null.
func (r *leafReader) countSlots(at levels) (slots, values int) {
	reps := r.reps.items[:r.loaded]
	for i, def := range r.defs.items[:len(reps)] {
		starts := at.starts(def, reps[i])
		slots += starts
		values += starts & atLeast(def, at.def)
	}
	return slots, values
}

// markSlots sets the bit of each of those slots that is not null.
func (r *leafReader) markSlots(bitmap []byte, at levels) {
	reps, slot := r.reps.items[:r.loaded], 0
	for i, def := range r.defs.items[:len(reps)] {
		if at.starts(def, reps[i]) == 1 {
			bitmap[slot>>3] |= byte(atLeast(def, at.def)) << (slot & 7)
			slot++
		}
	}
}

// offsets fills in where each list at some levels starts, and returns the number of elements.
func (r *leafReader) offsets(at levels, out []int32) (int, error) {
	reps, inside := r.reps.items[:r.loaded], at.inside()
	var lists, elements, wasInside, stray int
	for i, def := range r.defs.items[:len(reps)] {
		out[lists] = int32(elements) // It stands only if a list starts here.
		lists += at.starts(def, reps[i])
		elements += inside.starts(def, reps[i])
		isInside := atLeast(def, inside.slot)
		stray |= atLeast(reps[i], inside.rep) &^ (isInside & wasInside)
		wasInside = isInside
	}
	out[lists] = int32(elements)
	if stray != 0 {
		return 0, errors.New("a list goes on that is empty or null")
	}
	return elements, nil
}
