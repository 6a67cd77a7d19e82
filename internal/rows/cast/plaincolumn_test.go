package cast

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
)

var numberTypes = []arrow.DataType{
	arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
	&arrow.Decimal128Type{Precision: 2, Scale: 2}, &arrow.Decimal128Type{Precision: 4, Scale: 1},
	&arrow.Decimal128Type{Precision: 38, Scale: 8}, &arrow.Decimal128Type{Precision: 12, Scale: 9},
}

// checkPlains holds a list of numbers to what each of them gives alone.
func checkPlains(t *testing.T, list string) {
	text, at := []byte(list+",padding"), 0
	var places []Place
	for value := range strings.SplitSeq(list, ",") {
		places, at = append(places, Place{int32(at), int32(at + len(value))}), at+len(value)+1
	}
	for _, dt := range numberTypes {
		together, alone := NewBuilder(arrow.Field{Type: dt}, Rules{}), NewBuilder(arrow.Field{Type: dt}, Rules{})
		for _, p := range places {
			if number, end := ScanPlain(text, int(p.Start)); end != int(p.End) || !alone.AppendPlain(number) {
				break
			}
		}
		require.Equal(t, alone.Len(), together.AppendPlains(text, places), "%q as %s", list, dt)
		for i := range alone.Len() {
			require.Equal(t, alone.stored(i), together.stored(i), "%q as %s", list, dt)
		}
	}
}

func TestAColumnOfNumbersReadsAsEachDoesAlone(t *testing.T) {
	var extend func(value string)
	extend = func(value string) {
		checkPlains(t, "0,"+value+",0.5")
		for _, next := range []string{"0", "9", ".", "-", "/", "é"} {
			if len(value) < 4 {
				extend(value + next)
			}
		}
	}
	extend("")
	checkPlains(t, "127,99999999,123456789,7,-7,0.000001,999999.9,1234.5678,128")
}

func FuzzAppendPlains(f *testing.F) {
	f.Add("1,22.5,-3,0.25,12345678,1e5,007")
	f.Fuzz(checkPlains)
}
