package parquetfile

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/fabriclake/fabriclake/internal/batch"
)

var errUneven = errors.New("it does not hold the rows that the footer promises")

// read decodes the next rows of the column, which must end with them if last.
func (c *columnReader) read(rows int, last bool) error {
	for _, leaf := range c.leaves {
		if err := leaf.load(rows, last); err != nil {
			return err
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
		buffers, inner = append(buffers, offsets), leaf.offsets(n.levels, view[int32](offsets.Bytes()))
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
	valid = batch.NewBuffer(batch.Allocator, (length+7)/8)
	slots := length
	if r.rep == 0 { // Each entry is a row.
		nulls = markRows(valid.Bytes(), r.defs.items[:length], at.def)
	} else {
		slots, nulls = r.markElements(valid.Bytes(), at, length)
	}
	if slots != length {
		err = errUneven
	}
	if nulls == 0 || err != nil {
		valid.Release()
		valid = nil
	}
	return valid, nulls, err
}

// markRows sets the bit of each level that reaches def, and returns how many do not.
func markRows(bitmap []byte, defs []int16, def int16) (nulls int) {
	for i := range bitmap {
		var packed byte
		for bit, level := range defs[8*i : min(8*i+8, len(defs))] {
			packed |= byte(uint16(def-1-level)>>15) << (bit & 7)
		}
		bitmap[i] = packed
	}
	return len(defs) - bitutil.CountSetBits(bitmap, 0, len(defs))
}

// markElements sets the bits of the first slots at some levels, and counts them all.
func (r *leafReader) markElements(bitmap []byte, at levels, length int) (slots, nulls int) {
	for i, def := range r.defs.items[:r.loaded] {
		if def < at.slot || r.reps.items[i] > at.rep {
			continue
		}
		if def < at.def {
			nulls++
		} else if slots < length {
			bitutil.SetBit(bitmap, slots)
		}
		slots++
	}
	return slots, nulls
}

// offsets fills in where each list at some levels starts, and returns the number of elements.
func (r *leafReader) offsets(at levels, out []int32) int {
	lists, elements := 0, int32(0)
	for i, def := range r.defs.items[:r.loaded] {
		rep := r.reps.items[i]
		if rep <= at.rep && def >= at.slot {
			out[lists] = elements
			lists++
		}
		if rep <= at.rep+1 && def > at.def {
			elements++
		}
	}
	out[lists] = elements
	return int(elements)
}
