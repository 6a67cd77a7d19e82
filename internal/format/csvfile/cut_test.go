package csvfile

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACutFromNearTheEndIsTheCutFromTheStart(t *testing.T) {
	d := dialect{delimiter: ',', quote: '"', newline: '\n'}
	random, shortened := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		const pieces = "\"\"\",,\n\r aa"
		text := make([]byte, random.IntN(600))
		for i := range text {
			text[i] = pieces[random.IntN(len(pieces))]
		}
		want := d.cutAfter(text, 0)
		require.Equal(t, want, d.Cut(text), "%q", text)

		at := random.IntN(len(text) + 1)
		if open, ok := d.certainOpening(text, at); ok {
			require.Equal(t, cutIfAfter(want, open), d.cutAfter(text, open), "from %d of %q", at, text)
			shortened++
		}
	}
	require.Greater(t, shortened, 10_000)
}

func cutIfAfter(cut, offset int) int {
	if cut > offset {
		return cut
	}
	return 0
}
