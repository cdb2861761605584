package storage

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"golang.org/x/sync/errgroup"
)

const (
	// S3 takes 10,000 parts, so an object can have 80 GB.
	partSize = 8 << 20
	// partsAtOnce is low because a batch may write many large files at a time, and each part is held in memory.
	partsAtOnce = 2
)

var errAborted = errors.New("the upload was given up")

func (b *bucket) Create(ctx context.Context, key string) (Upload, error) {
	return &s3Upload{ctx: ctx, bucket: b, key: key}, nil
}

// s3Upload is one PUT while it is small. Past that it streams to the SDK's transfer manager.
type s3Upload struct {
	ctx    context.Context
	bucket *bucket
	key    string
	small  []byte
	// stream is nil while the object is small.
	stream  *io.PipeWriter
	sending errgroup.Group
}

func (u *s3Upload) Write(p []byte) (int, error) {
	if u.stream == nil && len(u.small)+len(p) <= partSize {
		u.small = append(u.small, p...)
		return len(p), nil
	}
	if u.stream == nil {
		u.startStream()
	}
	return u.stream.Write(p)
}

func (u *s3Upload) startStream() {
	rest, stream := io.Pipe()
	encryption, keyID := u.bucket.encryption()
	input := &transfermanager.UploadObjectInput{
		Bucket: &u.bucket.name, Key: &u.key, Body: io.MultiReader(bytes.NewReader(u.small), rest),
		ServerSideEncryption: types.ServerSideEncryption(encryption), SSEKMSKeyID: keyID,
	}
	u.stream, u.small = stream, nil
	manager := transfermanager.New(u.bucket.client, func(options *transfermanager.Options) {
		options.PartSizeBytes = partSize
		options.MultipartUploadThreshold = partSize
		options.Concurrency = partsAtOnce
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		// This lets it remove the parts after the context has ended. If that fails, a lifecycle rule must.
		options.FailTimeout = answerTimeout
	})
	u.sending.Go(func() error {
		_, err := manager.UploadObject(u.ctx, input)
		err = u.bucket.explain("write", u.key, err)
		rest.CloseWithError(err)
		return err
	})
}

func (u *s3Upload) Commit() error {
	defer u.Abort()
	if u.stream == nil {
		return u.bucket.Put(u.ctx, u.key, u.small)
	}
	u.stream.Close()
	return u.sending.Wait()
}

func (u *s3Upload) Abort() {
	u.small = nil
	if u.stream != nil {
		u.stream.CloseWithError(errAborted)
		_ = u.sending.Wait() // Its outcome no longer matters.
	}
}
