package storage

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/spec"
)

// Grant is temporary credentials for one of the clouds.
type Grant struct {
	AccessKeyID                   string
	SecretAccessKey, SessionToken spec.Secret
	GoogleToken, AzureSignature   spec.Secret
	// Expires is zero for never.
	Expires time.Time
}

// loan is the credentials that someone else, such as a catalog, hands out for a folder.
type loan struct {
	folder string

	mutex    sync.Mutex
	renew    func(context.Context) (Grant, error)
	grant    Grant
	renewAt  time.Time
	canWrite bool
}

// loans holds a *loan for each folder. They are the process's, since a location is all that packages pass on.
var loans sync.Map

// Lend makes all that is in a folder be reached with the grants that renew gives, starting with first.
// Grants that can write are not replaced by ones that cannot.
func Lend(folder string, canWrite bool, first Grant, renew func(context.Context) (Grant, error)) {
	folder = strings.TrimRight(folder, "/")
	known, _ := loans.LoadOrStore(folder, &loan{folder: folder})
	l := known.(*loan)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if canWrite || !l.canWrite {
		l.renew, l.canWrite = renew, canWrite
		l.take(first)
	}
}

// loanFor returns that of the innermost folder around a path, or nil.
func loanFor(path string) *loan {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if found, ok := loans.Load(path[:end]); ok {
			return found.(*loan)
		}
	}
	return nil
}

// take has a grant renewed while it would still outlast a call, or when half of a short life is over.
func (l *loan) take(grant Grant) {
	l.grant, l.renewAt = grant, grant.Expires.Add(-min(2*callTimeout, time.Until(grant.Expires)/2))
}

// current keeps to a grant that is still valid while no other can be had.
func (l *loan) current(ctx context.Context) (Grant, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.grant.Expires.IsZero() || time.Now().Before(l.renewAt) {
		return l.grant, nil
	}
	renewed, err := l.renew(ctx)
	switch {
	case err == nil:
		l.take(renewed)
	case time.Now().Before(l.grant.Expires):
		l.take(l.grant)
	default:
		return Grant{}, err
	}
	return l.grant, nil
}

func isInterruption(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
