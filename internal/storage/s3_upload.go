package storage

import (
	"bytes"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// partSize is the size of the first parts. S3 takes 10,000 of them, so later ones grow.
const partSize = 8 << 20

func (b *bucket) Create(ctx context.Context, key string) (Upload, error) {
	return &s3Upload{ctx: ctx, bucket: b, key: key}, nil
}

// s3Upload is one PUT while it is small. Past that it sends one part while the next is filled.
type s3Upload struct {
	ctx            context.Context
	bucket         *bucket
	key            string
	filling, spare []byte
	id             *string
	sent           int
	parts          []types.CompletedPart
	sending        errgroup.Group
}

func (u *s3Upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		room := partSize*(1+u.sent/1000) - len(u.filling)
		if room == 0 {
			if err := u.sendPart(); err != nil {
				return len(p) - len(rest), u.bucket.explain("write", u.key, err)
			}
			continue
		}
		n := min(room, len(rest))
		u.filling, rest = append(u.filling, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *s3Upload) begin() error {
	ctx, cancel := context.WithTimeout(u.ctx, callTimeout)
	defer cancel()
	input := &s3.CreateMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.key}
	input.ServerSideEncryption, input.SSEKMSKeyId = u.bucket.encryption()
	output, err := u.bucket.client.CreateMultipartUpload(ctx, input)
	if err == nil {
		u.id = output.UploadId
	}
	return err
}

func (u *s3Upload) sendPart() error {
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	u.sent++
	input := &s3.UploadPartInput{Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id, PartNumber: new(int32(u.sent)), Body: bytes.NewReader(u.filling)}
	u.filling, u.spare = u.spare[:0], u.filling
	u.sending.Go(func() error {
		ctx, cancel := context.WithTimeout(u.ctx, callTimeout)
		defer cancel()
		output, err := u.bucket.client.UploadPart(ctx, input)
		if err == nil {
			u.parts = append(u.parts, types.CompletedPart{ETag: output.ETag, PartNumber: input.PartNumber})
		}
		return err
	})
	return nil
}

func (u *s3Upload) Commit() error {
	defer u.Abort()
	if u.id == nil {
		return u.bucket.Put(u.ctx, u.key, u.filling)
	}
	return u.bucket.explain("write", u.key, u.complete())
}

func (u *s3Upload) complete() error {
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(u.ctx, callTimeout)
	defer cancel()
	_, err := u.bucket.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
	})
	if err == nil {
		u.id = nil
	}
	return err
}

func (u *s3Upload) Abort() {
	_ = u.sending.Wait() // Its outcome no longer matters.
	u.filling, u.spare = nil, nil
	if u.id == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), answerTimeout)
	defer cancel()
	// If this fails too, the bucket's lifecycle rule removes the parts.
	_, _ = u.bucket.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.key, UploadId: u.id})
	u.id = nil
}
