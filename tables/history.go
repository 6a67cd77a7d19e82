package tables

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/fabriclake/fabriclake/internal/backend"
	"github.com/fabriclake/fabriclake/internal/delta/feed"
	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
	"github.com/fabriclake/fabriclake/tables/tabletypes"
)

// Commit is one entry in a table's history.
type Commit struct {
	Version    int64             `json:"version"`
	Time       time.Time         `json:"time"`
	Operation  string            `json:"operation"` // such as "WRITE" or "MERGE"
	Parameters map[string]string `json:"parameters,omitempty"`
	Engine     string            `json:"engine,omitempty"`
}

func commitOf(c log.Commit) Commit {
	return Commit{Version: c.Version, Time: c.Time, Operation: c.Operation, Parameters: c.Parameters, Engine: c.Engine}
}

// History yields the commits that a table's log still holds, newest first, and
// stops after the first error.
func (c *Client) History(ctx context.Context, table string) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		report := func(commit log.Commit, err error) bool {
			annotate(&err, "read the history of", table)
			return yield(commitOf(commit), err)
		}
		t, err := c.lake().Open(ctx, table, backend.IntentRead)
		if err != nil {
			report(log.Commit{}, err)
			return
		}
		t.Snapshot.History(ctx)(report)
	}
}

// Revision is one state of a table: its id and its version.
type Revision = tabletypes.Revision

// CommitsSince returns what has been committed to a table since it stood at
// before, newest first. It resolves the doubt that a [LoadError] leaves, though
// a load that is still running may yet commit.
func (c *Client) CommitsSince(ctx context.Context, table string, before Revision) (commits []Commit, err error) {
	defer annotate(&err, "read the history of", table)
	t, err := c.lake().Open(ctx, table, backend.IntentRead)
	if errors.Is(err, ErrNotFound) && before == (Revision{}) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for commit, err := range t.Snapshot.History(ctx) {
		if err != nil {
			return nil, err
		}
		if t.Snapshot.ID() == before.TableID && commit.Version <= before.Version {
			break
		}
		commits = append(commits, commitOf(commit))
	}
	return commits, nil
}

// Changes prepares to read the rows that changed, oldest commit first, from a version,
// which is included, up to the latest or the one that the options pick. That last
// version is the scan's Version: go on from the one after it, which gives no rows
// until there is such a version. [Decode] reads the scan into structs.
//
// The rows have the last version's columns, and then three that the options may name too:
//
//	_change_type       insert, delete, update_preimage or update_postimage
//	_commit_version    the version that made the change
//	_commit_timestamp  its time
//
// Without a change data feed it serves appends, overwrites, removals of whole files and
// deletion vectors, with an update as a delete and then an insert. A commit that it cannot
// explain gives [errors.ErrUnsupported], and one that has been vacuumed or cleaned out of
// the log [ErrVersionNotFound].
func (c *Client) Changes(ctx context.Context, table string, from int64, opts *ReadOptions) (_ *Scan, err error) {
	defer annotate(&err, "read the changes of", table)
	o := valueOf(opts)
	pick, err := o.version()
	if err != nil {
		return nil, err
	}
	t, err := c.lake().OpenAt(ctx, table, backend.Access{Intent: backend.IntentRead, Sampling: o.Sampling, Earlier: true}, pick)
	if err != nil {
		return nil, err
	}
	columns, err := feed.Schema(t.Snapshot)
	if err != nil {
		return nil, err
	}
	if err := t.NeedWhole("reading changes"); err != nil {
		return nil, err
	}
	choice := feed.Options{Columns: coltype.ResolveAll(batch.Stream{Schema: columns}, o.Columns), Limit: o.Limit}
	if choice.Filter, err = t.Bind(o.Where.parsed, columns, o.Zone); err != nil {
		return nil, err
	}
	rows, err := feed.Rows(ctx, t.Snapshot, from, choice)
	if err != nil {
		return nil, err
	}
	return &Scan{Schema: rows.Schema, Version: t.Snapshot.Version(), table: table, changes: rows.Changes, batches: rows.Batches}, nil
}
