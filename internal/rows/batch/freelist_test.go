package batch

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALargeFreeBlockIsTakenOnceOrCollected(t *testing.T) {
	const size = 1 << 20
	list, kept := newFreeList(size), make([]byte, size)
	list.put(&kept[0])
	list.put(&make([]byte, size)[0])
	runtime.GC()
	assert.Same(t, &kept[0], list.get())
	assert.Nil(t, list.get())
}
