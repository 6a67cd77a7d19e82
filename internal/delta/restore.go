package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strconv"

	"github.com/fabriclake/fabriclake/internal/parallel"
)

// historyProperties describe the log rather than the rows, so a restore leaves
// them as they are.
var historyProperties = []string{
	"delta.enableInCommitTimestamps",
	"delta.inCommitTimestampEnablementVersion",
	"delta.inCommitTimestampEnablementTimestamp",
	"delta.enableRowTracking",
	"delta.rowTrackingSuspended",
}

// Restore brings back the rows, columns and properties of an earlier version.
// The protocol and what applications recorded stay as they are. If a file of
// that version has been vacuumed, the error matches [ErrVersionNotFound].
func (tx *Tx) Restore(ctx context.Context, to *Snapshot) error {
	return tx.run(ctx, "RESTORE", removesRows, func() (err error) {
		if tx.target, err = tx.base.revertedTo(to); err != nil {
			return err
		}
		tx.parameters["version"] = strconv.FormatInt(to.version, 10)
		tx.DependOn(nil)
		tx.removes = without(tx.base.Files(), to.Files())
		for _, file := range without(to.Files(), tx.base.Files()) {
			file = new(*file)
			file.DataChange, file.PartitionValues = true, file.PartitionValues.orEmpty()
			tx.adds = append(tx.adds, file)
		}
		tx.counts.Inserted, tx.counts.Deleted = countRows(tx.adds), countRows(tx.removes)
		return parallel.Each(ctx, maxFetches, tx.adds, to.checkPresent)
	})
}

// revertedTo returns s under the metadata of an earlier version.
func (s *Snapshot) revertedTo(old *Snapshot) (*Snapshot, error) {
	if old.ID() != s.ID() {
		return nil, fmt.Errorf("%w: %s has been made anew since version %d", ErrVersionNotFound, s.table.dir, old.version)
	}
	for _, feature := range old.protocol.WriterFeatures {
		if !s.supports(feature) && slices.Contains(readerFeatures, feature) {
			return nil, fmt.Errorf("version %d of %s has Delta feature %q, which has been dropped since; use Spark: %w",
				old.version, s.table.dir, feature, errors.ErrUnsupported)
		}
	}
	metadata := old.metadata.clone()
	for _, property := range historyProperties {
		delete(metadata.Configuration, property)
		if value, ok := s.metadata.Configuration[property]; ok {
			metadata.Configuration[property] = value
		}
	}
	if s.maxColumnID() > old.maxColumnID() { // an id is never given out twice
		metadata.Configuration[maxColumnIDProperty] = strconv.FormatInt(s.maxColumnID(), 10)
	}
	if reflect.DeepEqual(metadata, s.metadata.clone()) {
		return s, nil
	}
	return s.with(metadata)
}

// without returns those of some logical files that are not among others.
func without(some, others []*Add) []*Add {
	excluded := make(map[fileKey]bool, len(others))
	for _, file := range others {
		excluded[file.key()] = true
	}
	return slices.DeleteFunc(slices.Clone(some), func(file *Add) bool { return excluded[file.key()] })
}

// checkPresent makes sure that a data file of s and its vector are still there.
func (s *Snapshot) checkPresent(ctx context.Context, file *Add) error {
	uris, err := storedAt(file.Path, file.DeletionVector)
	if err != nil {
		return err
	}
	for _, uri := range uris {
		store, name, err := s.table.locate(ctx, uri)
		if err == nil {
			_, err = store.Stat(ctx, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return s.errGone(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// storedAt returns the URIs of the files that make up a logical file.
func storedAt(path string, vector *DeletionVector) ([]string, error) {
	if vector == nil {
		return []string{path}, nil
	}
	uri, err := vector.uri()
	if uri == "" {
		return []string{path}, err
	}
	return []string{path, uri}, nil
}
