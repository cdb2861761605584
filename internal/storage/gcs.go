package storage

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/report/failure"
)

// gcsBucket is a whole bucket of Google Cloud Storage, reached through its JSON API.
type gcsBucket struct {
	downloads
	remote
	client restClient
	// server is a URL without a path.
	name, server string
}

func newGCSBucket(name string, lent *loan) (*gcsBucket, error) {
	b := &gcsBucket{name: name, client: restClient{describe: describeGCS}}
	b.from = b
	var err error
	b.server, b.client.authorize, err = reachGCS(lent)
	return b, err
}

func describeGCS(_ http.Header, body []byte) (code, message string) {
	if !gjson.ValidBytes(body) {
		return "", firstLine(string(body))
	}
	return gjson.GetBytes(body, "error.errors.0.reason").Str, gjson.GetBytes(body, "error.message").Str
}

func firstLine(text string) string {
	const longest = 300
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.ToValidUTF8(line[:min(len(line), longest)], "")
}

func (b *gcsBucket) String() string { return "gs://" + b.name }

func (b *gcsBucket) objects() string { return "/storage/v1/b/" + url.PathEscape(b.name) + "/o" }

func (b *gcsBucket) urlOf(key string) string {
	return b.server + b.objects() + "/" + url.PathEscape(key)
}

func (b *gcsBucket) uploadURL(key, kind string) string {
	return b.server + "/upload" + b.objects() + "?" + url.Values{"name": {key}, "uploadType": {kind}}.Encode()
}

func (b *gcsBucket) get(ctx context.Context, key, byteRange, generation string) (io.ReadCloser, string, error) {
	// Without the header, Google unpacks an object that is stored with gzip as its encoding, and ignores the range.
	asStored := http.Header{"Accept-Encoding": {"gzip"}}
	r := request{method: http.MethodGet, url: b.urlOf(key) + "?alt=media", header: asStored}
	if generation != "" {
		r.url += "&ifGenerationMatch=" + url.QueryEscape(generation)
	}
	body, header, err := b.client.getRange(ctx, r, byteRange)
	return body, header.Get("X-Goog-Generation"), err
}

type gcsObject struct {
	Name string `json:"name"`
	// Size is a number in quotes.
	Size json.Number `json:"size"`
	// Created is the time of the content. A change of metadata or of storage class moves only "updated".
	Created time.Time `json:"timeCreated"`
}

const gcsObjectFields = "name,size,timeCreated"

func (o gcsObject) plain() Object {
	size, _ := o.Size.Int64() // It may be left out for an empty object.
	return Object{Name: o.Name, Size: size, Modified: o.Created}
}

func (b *gcsBucket) Stat(ctx context.Context, key string) (Object, error) {
	var found gcsObject
	r := request{method: http.MethodGet, url: b.urlOf(key) + "?fields=" + gcsObjectFields}
	_, body, err := b.client.call(ctx, r)
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	return found.plain(), b.explain("stat", key, err)
}

func (b *gcsBucket) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		query := url.Values{"prefix": {prefix}, "fields": {"nextPageToken,items(" + gcsObjectFields + ")"}}
		if after > prefix {
			query.Set("startOffset", after)
		}
		for {
			var page struct {
				Items []gcsObject `json:"items"`
				Next  string      `json:"nextPageToken"`
			}
			r := request{method: http.MethodGet, url: b.server + b.objects() + "?" + query.Encode(), isList: true}
			_, body, err := b.client.call(ctx, r)
			if err == nil {
				err = json.Unmarshal(body, &page)
			}
			if err != nil {
				yield(Object{}, b.explain("list", prefix, err))
				return
			}
			for _, object := range page.Items {
				// A name that ends in a slash stands for a folder.
				if object.Name > after && !strings.HasSuffix(object.Name, "/") && !yield(object.plain(), nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("pageToken", page.Next)
		}
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func gcsHash(checksum uint32) string {
	return "crc32c=" + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, checksum))
}

func (b *gcsBucket) put(ctx context.Context, key string, data []byte, condition string) error {
	header := http.Header{
		"Content-Type": {"application/octet-stream"}, "X-Goog-Hash": {gcsHash(crc32.Checksum(data, castagnoli))},
	}
	r := request{method: http.MethodPost, url: b.uploadURL(key, "media") + condition, header: header, body: data}
	_, _, err := b.client.call(ctx, r)
	return err
}

func (b *gcsBucket) Put(ctx context.Context, key string, data []byte) error {
	return b.explain("write", key, b.put(ctx, key, data, ""))
}

func (b *gcsBucket) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return b.explain("create", key, b.put(ctx, key, data, "&ifGenerationMatch=0"))
}

func (b *gcsBucket) Create(ctx context.Context, key string) (Upload, error) {
	put := func(data []byte) error { return b.Put(ctx, key, data) }
	return &partsUpload{put: put, parts: &gcsSession{ctx: ctx, bucket: b, key: key}}, nil
}

func (b *gcsBucket) Delete(ctx context.Context, keys ...string) error {
	return deleteEach(ctx, keys, func(ctx context.Context, key string) error {
		_, _, err := b.client.call(ctx, request{method: http.MethodDelete, url: b.urlOf(key)})
		return b.explain("delete", key, err)
	})
}

// explain turns an answer into fs.ErrNotExist, fs.ErrExist, a permanent error or a passing one.
func (b *gcsBucket) explain(op, key string, err error) error {
	if err == nil {
		return nil
	}
	place := Join(b.String(), key)
	answer := failure.RefusalIn(err)
	namesNoObject := op == "list" || op == "write" || op == "create" ||
		strings.Contains(answer.Message, "bucket does not")
	var advice string
	switch answer.Status {
	case http.StatusNotFound:
		if op == sendingPart {
			break
		}
		if namesNoObject {
			return failure.Permanentf("%s: the bucket %q does not exist; create it, or check the path", place, b.name)
		}
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrNotExist}
	case http.StatusPreconditionFailed:
		if op == "create" {
			return &fs.PathError{Op: op, Path: place, Err: fs.ErrExist}
		}
	case http.StatusUnauthorized:
		advice = "check GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"
	case http.StatusForbidden:
		advice = "check that the credentials (GOOGLE_APPLICATION_CREDENTIALS) may list the bucket and get, " +
			"create and delete its objects, as roles/storage.objectUser may"
	case http.StatusBadRequest:
		if !strings.Contains(answer.Message, "CRC32C") { // Damage on the way may not recur.
			advice = "check the path and the bucket's settings"
		}
	}
	if advice != "" {
		return failure.Permanentf("%s %s: %w; %s", op, place, err, advice)
	}
	return fmt.Errorf("%s %s: %w", op, place, err)
}

// sendingPart is the operation for which a missing object is a session that has ended.
const sendingPart = "upload"

// gcsSession is a resumable upload.
type gcsSession struct {
	ctx    context.Context
	bucket *gcsBucket
	key    string

	url      string
	sent     int64
	checksum uint32
}

func (s *gcsSession) send(part []byte, isLast bool) error {
	if s.url == "" {
		header, _, err := s.bucket.client.call(s.ctx, request{
			method: http.MethodPost, url: s.bucket.uploadURL(s.key, "resumable"),
			header: http.Header{"Content-Type": {"application/json"}}, body: []byte("{}"),
		})
		if err != nil {
			return s.bucket.explain("write", s.key, err)
		}
		s.url = header.Get("Location")
	}
	s.checksum = crc32.Update(s.checksum, castagnoli, part)
	for len(part) > 0 {
		kept, err := s.sendOnce(part, isLast)
		if err != nil {
			return s.bucket.explain(sendingPart, s.key, err)
		}
		s.sent, part = s.sent+kept, part[kept:]
	}
	return nil
}

// sendOnce returns how much of part the server has kept, which need not be all.
func (s *gcsSession) sendOnce(part []byte, isLast bool) (kept int64, err error) {
	end, total, header := s.sent+int64(len(part)), "*", http.Header{}
	if isLast {
		total = fmt.Sprint(end)
		header.Set("X-Goog-Hash", gcsHash(s.checksum))
	}
	header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", s.sent, end-1, total))
	r := request{method: http.MethodPut, url: s.url, header: header, body: part}
	answer, body, err := s.bucket.client.call(s.ctx, r)
	if err != nil {
		return 0, err
	}
	if isLast && gjson.GetBytes(body, "size").String() == total {
		return int64(len(part)), nil
	}
	var last int64
	_, err = fmt.Sscanf(answer.Get("Range"), "bytes=0-%d", &last)
	if err != nil || last < s.sent || last >= end || isLast && last == end-1 {
		return 0, fmt.Errorf("the server did not keep bytes %d to %d", s.sent, end-1)
	}
	return last + 1 - s.sent, nil
}

func (s *gcsSession) abort() {
	if s.url == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), answerTimeout)
	defer cancel()
	// A session that is left ends by itself after a week.
	_, _, _ = s.bucket.client.call(ctx, request{method: http.MethodDelete, url: s.url})
}
