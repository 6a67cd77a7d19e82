package delta

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

// fileFieldShapes says what each field that is copied out of a file action must be.
// One of another type would be read as something that it does not say.
var fileFieldShapes = map[string]func(arrow.DataType) bool{
	"path": isText, "stats": isText, "clusteringProvider": isText,
	"size": isWhole, "modificationTime": isWhole, "deletionTimestamp": isWhole, "dataChange": isWhole,
	"baseRowId": isWhole, "defaultRowCommitVersion": isWhole,
	"partitionValues": isTextMap, "tags": isTextMap,
	"deletionVector": isStruct,
	// These are inside a deletion vector.
	"storageType": isText, "pathOrInlineDv": isText, "offset": isWhole, "sizeInBytes": isWhole, "cardinality": isWhole,
}

func isText(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

func isWhole(t arrow.DataType) bool { return arrow.IsSignedInteger(t.ID()) || t.ID() == arrow.BOOL }

func isStruct(t arrow.DataType) bool { return t.ID() == arrow.STRUCT }

func isTextMap(t arrow.DataType) bool {
	m, ok := t.(*arrow.MapType)
	return ok && isText(m.KeyType()) && (isText(m.ItemType()) || m.ItemType().ID() == arrow.NULL)
}

// checkShapes refuses file actions with a value of the wrong type.
func (c logColumn) checkShapes(kind string) error {
	if kind != "add" && kind != "remove" {
		return nil
	}
	for _, parent := range []logColumn{c, c.field("deletionVector")} {
		for name, fits := range fileFieldShapes {
			if field := parent.field(name); field.Array != nil && field.NullN() < field.Len() && !fits(field.DataType()) {
				return fmt.Errorf("field %q of column %q has the type %s", name, kind, field.DataType())
			}
		}
	}
	return nil
}
