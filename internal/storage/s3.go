package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// bucket is a whole S3 bucket. Sub narrows it to a prefix.
type bucket struct {
	downloads
	remote
	client      *s3.Client
	name        string
	kmsKeyID    string
	credentials *credentials
}

func (b *bucket) String() string { return "s3://" + b.name }

func (b *bucket) get(ctx context.Context, key, byteRange, etag string) (io.ReadCloser, string, error) {
	input := &s3.GetObjectInput{Bucket: &b.name, Key: &key}
	if byteRange != "" {
		input.Range = &byteRange
	}
	if etag != "" {
		input.IfMatch = &etag
	}
	output, err := b.client.GetObject(ctx, input)
	switch {
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, etag, nil
	case err != nil:
		return nil, "", err
	default:
		return output.Body, aws.ToString(output.ETag), nil
	}
}

func (b *bucket) Stat(ctx context.Context, key string) (Object, error) {
	output, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return Object{}, b.explain("stat", key, err)
	}
	return Object{Name: key, Size: aws.ToInt64(output.ContentLength), Modified: aws.ToTime(output.LastModified)}, nil
}

func (b *bucket) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	// XML cannot carry every character that a key may hold.
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
	if after > prefix || after == prefix && after != "" {
		input.StartAfter = &after
	}
	return func(yield func(Object, error) bool) {
		for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages(); {
			objects, err := nextPage(ctx, pages)
			if err != nil {
				yield(Object{}, b.explain("list", prefix, err))
				return
			}
			for _, object := range objects {
				// A key that ends in a slash is a console's stand-in for a folder.
				if object.Name > after && !strings.HasSuffix(object.Name, "/") && !yield(object, nil) {
					return
				}
			}
		}
	}
}

func nextPage(ctx context.Context, pages *s3.ListObjectsV2Paginator) ([]Object, error) {
	page, err := pages.NextPage(ctx)
	if err != nil {
		return nil, err
	}
	objects := make([]Object, len(page.Contents))
	for i, entry := range page.Contents {
		key := aws.ToString(entry.Key)
		if page.EncodingType == types.EncodingTypeUrl {
			if key, err = url.QueryUnescape(key); err != nil {
				return nil, err
			}
		}
		objects[i] = Object{Name: key, Size: aws.ToInt64(entry.Size), Modified: aws.ToTime(entry.LastModified)}
	}
	return objects, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.explain("write", key, b.put(ctx, key, data, nil))
}

func (b *bucket) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return b.explain("create", key, b.put(ctx, key, data, new("*")))
}

func (b *bucket) put(ctx context.Context, key string, data []byte, ifNoneMatch *string) error {
	input := &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), IfNoneMatch: ifNoneMatch}
	input.ServerSideEncryption, input.SSEKMSKeyId = b.encryption()
	_, err := b.client.PutObject(ctx, input)
	return err
}

func (b *bucket) encryption() (types.ServerSideEncryption, *string) {
	if b.kmsKeyID == "" {
		return "", nil
	}
	return types.ServerSideEncryptionAwsKms, &b.kmsKeyID
}

func (b *bucket) Delete(ctx context.Context, keys ...string) error {
	for batch := range slices.Chunk(keys, 1000) {
		// Single deletes serve a server that refuses the batch call, and name a key that failed in it.
		if len(batch) > 1 && b.deleteBatch(ctx, batch) {
			continue
		}
		for _, key := range batch {
			if err := b.deleteOne(ctx, key); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (b *bucket) deleteBatch(ctx context.Context, keys []string) (deleted bool) {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	input := &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: objects, Quiet: new(true)}}
	output, err := b.client.DeleteObjects(ctx, input)
	return err == nil && len(output.Errors) == 0
}

func (b *bucket) deleteOne(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return b.explain("delete", key, err)
}
