package batch

import (
	"sync"
	"weak"
)

// freeList holds free blocks of one size, until they are taken or collected. A block
// is given by its first byte, since a pointer, unlike a slice, is pooled without allocating.
type freeList interface {
	put(first *byte)
	get() *byte // nil if there is none
}

func newFreeList(blockSize int) freeList {
	const smallestWeakBlock = 1 << 20
	if blockSize < smallestWeakBlock {
		return new(pooledList)
	}
	return new(weakList)
}

// pooledList is the faster list. Its blocks outlast a collection, so short calls find those of the last.
type pooledList struct{ blocks sync.Pool }

func (l *pooledList) put(first *byte) { l.blocks.Put(first) }

func (l *pooledList) get() *byte {
	first, _ := l.blocks.Get().(*byte)
	return first
}

// weakList is the list that takes less memory. A [sync.Pool] keeps a block for each
// processor that the others cannot take, and the collector counts its blocks as
// live, and so lets as much garbage grow beside them.
type weakList struct {
	mu     sync.Mutex
	blocks []weak.Pointer[byte]
}

func (l *weakList) put(first *byte) {
	block := weak.Make(first)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks = append(l.blocks, block)
}

func (l *weakList) get() (first *byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for first == nil && len(l.blocks) > 0 {
		last := len(l.blocks) - 1
		first, l.blocks = l.blocks[last].Value(), l.blocks[:last]
	}
	return first
}
