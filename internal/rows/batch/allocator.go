package batch

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

var (
	// Allocator provides the memory of every Arrow array. It hands out zeroed
	// memory and reuses what is released, so nothing may point into an array
	// after its release. Memory that is never released is collected as usual.
	Allocator = watch(pool{zeroed: true})

	// Scratch is [Allocator] without the zeroing, for buffers whose every byte
	// is written before it is read.
	Scratch = watch(pool{})
)

// NewBuffer returns a buffer of size bytes from mem.
func NewBuffer(mem memory.Allocator, size int) *memory.Buffer {
	buf := memory.NewResizableBuffer(mem)
	buf.Resize(size)
	return buf
}

// Blocks come in four sizes for each power of two, so at most a fifth of a
// new one is wasted. Larger ones are too rare to keep.
const (
	smallestBlock = 1 << 8
	largeBlock    = 1 << 14
	largestBlock  = 1 << 28
	blockSizes    = 4*(28-8) + 1
)

// freeBlocks holds the free blocks of each size.
var freeBlocks = func() (lists [blockSizes]freeList) {
	for size := smallestBlock; size <= largestBlock; {
		index, block := blockFor(size)
		lists[index], size = newFreeList(block), block+1
	}
	return lists
}()

// blockFor returns the index and size of the smallest block that holds size bytes.
func blockFor(size int) (index, block int) {
	if size <= smallestBlock {
		return 0, smallestBlock
	}
	shift := bits.Len(uint(size-1)) - 3
	quarters := (size-1)>>shift + 1 // 5 to 8
	return 4*(shift-6) + quarters - 4, quarters << shift
}

// reuse returns size bytes of a free block, or nil. Rather than let idle blocks
// of every size pile up, a large request takes one up to about twice as large.
func reuse(size int) []byte {
	for least := size; least <= min(size*7/4, largestBlock); {
		index, block := blockFor(least)
		if first := freeBlocks[index].get(); first != nil {
			return unsafe.Slice(first, block)[:size] // Free keeps only blocks of exactly this size.
		}
		if size < largeBlock {
			break
		}
		least = block + 1
	}
	return nil
}

type pool struct{ zeroed bool }

func (p pool) Allocate(size int) []byte {
	if size == 0 || size > largestBlock {
		return make([]byte, size)
	}
	b := reuse(size)
	if b == nil {
		_, block := blockFor(size)
		return make([]byte, size, block)
	}
	if p.zeroed {
		clear(b)
	}
	return b
}

func (p pool) Reallocate(size int, b []byte) []byte {
	if size > cap(b) {
		grown := pool{}.Allocate(size)[:len(b)]
		copy(grown, b)
		p.Free(b)
		b = grown
	}
	if p.zeroed && size > len(b) {
		clear(b[len(b):size])
	}
	return b[:size]
}

func (pool) Free(b []byte) {
	if index, block := blockFor(cap(b)); block == cap(b) && block <= largestBlock {
		spoil(b[:block])
		freeBlocks[index].put(unsafe.SliceData(b))
	}
}
