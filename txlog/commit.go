package txlog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/report/counts"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// Transaction is a change to a table, with what it depends on.
type Transaction struct {
	// Operation and Parameters are shown in the table's history.
	Operation  string
	Parameters map[string]string
	// Protocol and Metadata replace the table's, if set. A new table needs both.
	Protocol *Protocol
	Metadata *Metadata
	Add      []*Add
	Remove   []*Add
	Txns     []Txn
	// Changes are the files of the change data feed.
	Changes []*ChangeFile
	// KeepsRowIDs says, of a table that tracks rows, that those which are copied or updated have kept their ids.
	KeepsRowIDs bool
	// Rearranges is set when the added files hold exactly the rows of the removed ones.
	// Commit sets every DataChange from it.
	Rearranges bool
	// Reads reports whether a file may hold rows on which the change depends. Nil means that none does.
	Reads func(*Add) bool
}

// Commit adds tx, which was planned on base, as the table's next version, and returns that version.
//
// If other commits came first it goes after them, unless they conflict with it.
// The error is then ErrConflict, nothing was written, and [Log.Head] is the
// snapshot on which to plan again. After any other error the commit may have
// landed or may yet, so its files must be left alone.
func (l *Log) Commit(ctx context.Context, base *Snapshot, tx Transaction) (*Snapshot, error) {
	if err := tx.check(base); err != nil {
		return nil, err
	}
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	if l.unprobed != nil {
		if err := storage.ProbeConditionalWrites(ctx, l.unprobed); err != nil {
			return nil, err
		}
		l.unprobed = nil
	}
	if _, err := l.verifyHead(ctx); err != nil {
		return nil, err
	}
	for id := uuid.NewString(); ; {
		head := l.Head()
		if err := conflict(base, head, tx); err != nil {
			return nil, fmt.Errorf("%s: %w", l, err)
		}
		commit, data, err := tx.encode(head, id)
		if err != nil {
			return nil, err
		}
		won, err := l.put(ctx, commit, data)
		if err != nil {
			return nil, err
		}
		if won {
			counts.DeltaCommits.Add(1)
			return l.push(commit), nil
		}
		counts.DeltaConflicts.Add(1)
		if err := l.advance(ctx); err != nil {
			return nil, err
		}
	}
}

// put writes a commit file, or else moves the head to the commit that got there first.
func (l *Log) put(ctx context.Context, commit *Commit, data []byte) (won bool, err error) {
	writeErr := l.store.PutIfAbsent(ctx, commitName(commit.Version), data)
	if writeErr == nil || failure.IsPermanent(writeErr) {
		return writeErr == nil, writeErr
	}
	// Even "it exists" may be the answer to a retry of this very write.
	found, err := l.Read(ctx, commit.Version)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, writeErr
	case err != nil:
		return false, err
	case bytes.Equal(found.Info, commit.Info):
		return true, nil
	default:
		l.push(found)
		return false, nil
	}
}

func (tx Transaction) check(base *Snapshot) error {
	if !base.Exists() && tx.Protocol != nil && tx.Metadata != nil {
		return nil
	}
	if err := base.CheckWrite(); err != nil {
		return err
	}
	if len(tx.Remove) > 0 && !tx.Rearranges && base.metadata.Enabled("delta.appendOnly") {
		return failure.Permanentf(
			"%s has delta.appendOnly set, so its rows cannot be replaced or removed; unset the property first",
			base.location)
	}
	return nil
}

type commitInfo struct {
	InCommitTimestamp   int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp           int64             `json:"timestamp"`
	TxnID               string            `json:"txnId"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	ReadVersion         *int64            `json:"readVersion,omitempty"`
	IsolationLevel      string            `json:"isolationLevel"`
	IsBlindAppend       bool              `json:"isBlindAppend"`
	EngineInfo          string            `json:"engineInfo"`
	Tags                map[string]string `json:"tags,omitempty"`
}

func (tx Transaction) info(head *Snapshot, id string, now int64) commitInfo {
	info := commitInfo{
		Timestamp: now, TxnID: id, Operation: tx.Operation, OperationParameters: tx.Parameters,
		IsolationLevel: "Serializable", IsBlindAppend: tx.Reads == nil && len(tx.Remove) == 0, EngineInfo: "ingest",
	}
	if tx.Parameters == nil {
		info.OperationParameters = map[string]string{}
	}
	if tx.Rearranges {
		info.IsolationLevel = "SnapshotIsolation"
	}
	if head.Exists() {
		info.ReadVersion = &head.version
	}
	protocol, metadata := tx.definitionAfter(head)
	if tracksRows(protocol, metadata) {
		isKept := len(tx.Remove) == 0 || tx.KeepsRowIDs && metadata.Enabled("delta.enableRowTracking")
		info.Tags = map[string]string{"delta.rowTracking.preserved": strconv.FormatBool(isKept)}
	}
	if metadata.Enabled(inCommitTimestamps) {
		info.InCommitTimestamp = max(now, head.timestamp+1)
	}
	return info
}

func (tx Transaction) definitionAfter(head *Snapshot) (Protocol, Metadata) {
	return *cmp.Or(tx.Protocol, &head.protocol), *cmp.Or(tx.Metadata, &head.metadata)
}

func (tx Transaction) actions(now int64) (actions []action) {
	if tx.Protocol != nil {
		actions = append(actions, action{Protocol: tx.Protocol.stored()})
	}
	if tx.Metadata != nil {
		actions = append(actions, action{Metadata: tx.Metadata.stored()})
	}
	for _, txn := range tx.Txns {
		txn.LastUpdated = now
		actions = append(actions, action{Txn: &txn})
	}
	for _, file := range tx.Remove {
		actions = append(actions, action{Remove: &Remove{
			Path: file.Path, DeletionTimestamp: now, DataChange: !tx.Rearranges, ExtendedFileMetadata: true,
			PartitionValues: file.PartitionValues, Size: file.Size, DeletionVector: file.DeletionVector,
			BaseRowID: file.BaseRowID, DefaultRowCommitVersion: file.DefaultRowCommitVersion,
		}})
	}
	for _, file := range tx.Add {
		add := *file
		add.DataChange = !tx.Rearranges
		actions = append(actions, action{Add: &add})
	}
	return actions
}

// encode returns tx as the commit after head, and as that commit's file.
func (tx Transaction) encode(head *Snapshot, id string) (*Commit, []byte, error) {
	now := time.Now().UnixMilli()
	info, err := json.Marshal(tx.info(head, id, now))
	if err != nil {
		return nil, nil, err
	}
	commit := &Commit{Version: head.version + 1, Info: info, actions: tx.actions(now), changes: tx.Changes}
	if tracksRows(tx.definitionAfter(head)) {
		if commit.actions, err = assignRowIDs(head, commit.actions); err != nil {
			return nil, nil, err
		}
	}
	var file bytes.Buffer
	lines := json.NewEncoder(&file)
	err = lines.Encode(entry{Info: info})
	for _, a := range commit.actions {
		err = errors.Join(err, a.validate(), lines.Encode(a))
	}
	for _, change := range commit.changes {
		err = errors.Join(err, lines.Encode(entry{Change: change}))
	}
	commit.opening = string(file.Bytes()[:min(file.Len(), openingBytes)])
	return commit, file.Bytes(), err
}
