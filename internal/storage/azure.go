package storage

import (
	"bytes"
	"context"
	"crypto/md5" //nolint:gosec // It is the checksum that Azure takes.
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
)

// container is a whole container of Azure's Blob service, with or without a hierarchical namespace.
type container struct {
	downloads
	remote
	client restClient
	// root is the container as its user wrote it, and url where it is served.
	root, name, url string
}

func newContainer(root string, lent *loan) (*container, error) {
	address, err := parseAzure(root)
	if err != nil {
		return nil, err
	}
	c := &container{root: root, name: address.container, client: restClient{describe: describeAzure}}
	c.from = c
	var service string
	service, c.client.authorize, err = reachAzure(address, lent)
	c.url = service + "/" + url.PathEscape(address.container)
	return c, err
}

func describeAzure(header http.Header, body []byte) (code, message string) {
	var answer struct{ Code, Message string }
	_ = xml.Unmarshal(body, &answer) // The answer to a HEAD has only the header.
	if answer.Code == "" {
		answer.Code = header.Get("X-Ms-Error-Code")
	}
	return answer.Code, firstLine(answer.Message)
}

func (c *container) String() string { return c.root }

func (c *container) urlOf(key string) string {
	return c.url + "/" + strings.ReplaceAll(url.PathEscape(key), "%2F", "/")
}

// errFolder is for a folder of a hierarchical namespace, which answers as an empty blob does.
var errFolder = &failure.Refusal{Status: http.StatusNotFound}

func isFolder(header http.Header) bool {
	return strings.EqualFold(header.Get("X-Ms-Meta-Hdi_isfolder"), "true")
}

func (c *container) get(ctx context.Context, key, byteRange, etag string) (io.ReadCloser, string, error) {
	r := request{method: http.MethodGet, url: c.urlOf(key), header: http.Header{}}
	if etag != "" {
		r.header.Set("If-Match", etag)
	}
	body, header, err := c.client.getRange(ctx, r, byteRange)
	if err == nil && isFolder(header) {
		body.Close()
		return nil, "", errFolder
	}
	return body, header.Get("Etag"), err
}

func (c *container) Stat(ctx context.Context, key string) (Object, error) {
	header, _, err := c.client.call(ctx, request{method: http.MethodHead, url: c.urlOf(key)})
	if err == nil && isFolder(header) {
		err = errFolder
	}
	object := Object{Name: key}
	if err == nil {
		object.Size, err = strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	}
	if err == nil {
		object.Modified, err = http.ParseTime(header.Get("Last-Modified"))
	}
	return object, c.explain("stat", key, err)
}

// List reads all that has the prefix before it yields any. The service cannot be relied on to start after a
// name, and with a hierarchical namespace it does not list in byte order.
func (c *container) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		var objects []Object
		for marker, more := "", true; more; more = marker != "" {
			page, next, err := c.listPage(ctx, prefix, marker)
			if err != nil {
				yield(Object{}, c.explain("list", prefix, err))
				return
			}
			objects = append(objects, slices.DeleteFunc(page, func(o Object) bool { return o.Name <= after })...)
			marker = next
		}
		slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

type listedBlob struct {
	Name struct {
		Text string `xml:",chardata"`
		// Encoded is set for a name that XML cannot carry.
		Encoded bool `xml:",attr"`
	}
	Size     int64  `xml:"Properties>Content-Length"`
	Modified string `xml:"Properties>Last-Modified"`
	Resource string `xml:"Properties>ResourceType"`
	IsFolder string `xml:"Metadata>hdi_isfolder"`
}

func (c *container) listPage(ctx context.Context, prefix, marker string) (objects []Object, next string, err error) {
	query := url.Values{"restype": {"container"}, "comp": {"list"}, "include": {"metadata"}}
	for name, value := range map[string]string{"prefix": prefix, "marker": marker} {
		if value != "" {
			query.Set(name, value)
		}
	}
	address := c.url + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	_, body, err := c.client.call(ctx, request{method: http.MethodGet, url: address, isList: true})
	if err != nil {
		return nil, "", err
	}
	var page struct {
		XMLName    xml.Name     `xml:"EnumerationResults"`
		Blobs      []listedBlob `xml:"Blobs>Blob"`
		NextMarker string
	}
	if err := xml.Unmarshal(body, &page); err != nil {
		return nil, "", err
	}
	for _, blob := range page.Blobs {
		object := Object{Name: blob.Name.Text, Size: blob.Size}
		isFolder := blob.Resource == "directory" || strings.EqualFold(blob.IsFolder, "true")
		if isFolder || strings.HasSuffix(object.Name, "/") {
			continue
		}
		object.Modified, err = http.ParseTime(blob.Modified)
		if err == nil && blob.Name.Encoded {
			object.Name, err = url.PathUnescape(object.Name)
		}
		if err != nil {
			return nil, "", err
		}
		objects = append(objects, object)
	}
	return objects, page.NextMarker, nil
}

// send makes a PUT whose content the server checks.
func (c *container) send(ctx context.Context, address string, header http.Header, data []byte) error {
	checksum := md5.Sum(data) //nolint:gosec // As above.
	header.Set("Content-MD5", base64.StdEncoding.EncodeToString(checksum[:]))
	_, _, err := c.client.call(ctx, request{method: http.MethodPut, url: address, header: header, body: data})
	return err
}

func (c *container) Put(ctx context.Context, key string, data []byte) error {
	return c.explain("write", key, c.send(ctx, c.urlOf(key), http.Header{"X-Ms-Blob-Type": {"BlockBlob"}}, data))
}

func (c *container) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	header := http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "If-None-Match": {"*"}}
	return c.explain("create", key, c.send(ctx, c.urlOf(key), header, data))
}

func (c *container) Create(ctx context.Context, key string) (Upload, error) {
	put := func(data []byte) error { return c.Put(ctx, key, data) }
	return &partsUpload{put: put, parts: &blocks{ctx: ctx, container: c, key: key}}, nil
}

func (c *container) Delete(ctx context.Context, keys ...string) error {
	return deleteEach(ctx, keys, func(ctx context.Context, key string) error {
		_, _, err := c.client.call(ctx, request{method: http.MethodDelete, url: c.urlOf(key)})
		return c.explain("delete", key, err)
	})
}

// explain turns an answer into fs.ErrNotExist, fs.ErrExist, a permanent error or a passing one.
func (c *container) explain(op, key string, err error) error {
	if err == nil {
		return nil
	}
	place, answer := Join(c.root, key), failure.RefusalIn(err)
	var advice string
	switch {
	case answer.Code == "ContainerNotFound" || answer.Code == "FilesystemNotFound":
		return failure.Permanentf("%s: the container %q does not exist; create it, or check the path and the account",
			place, c.name)
	case answer.Status == http.StatusNotFound:
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrNotExist}
	case op == "create" && (answer.Code == "BlobAlreadyExists" || answer.Status == http.StatusPreconditionFailed):
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrExist}
	case answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden:
		advice = "check AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or that " +
			"the identity is a Storage Blob Data Contributor and the account's firewall lets it in"
	case answer.Code == "Md5Mismatch" || answer.Code == "InvalidBlockList":
	case answer.Status == http.StatusBadRequest, answer.Code == "BlobArchived",
		answer.Code == "BlobImmutableDueToPolicy":
		advice = "check the path, the blob's tier and the container's settings"
	}
	if advice != "" {
		return failure.Permanentf("%s %s: %w; %s", op, place, err, advice)
	}
	return fmt.Errorf("%s %s: %w", op, place, err)
}

// blocks is a blob that is staged a block at a time.
type blocks struct {
	ctx       context.Context
	container *container
	key       string
	// list is the XML that names the blocks so far.
	list bytes.Buffer
}

func (b *blocks) send(part []byte, isLast bool) error {
	address := b.container.urlOf(b.key)
	id := base64.StdEncoding.EncodeToString([]byte(rand.Text()[:24]))
	fmt.Fprintf(&b.list, "<Latest>%s</Latest>", id)
	err := b.container.send(b.ctx, address+"?comp=block&blockid="+url.QueryEscape(id), http.Header{}, part)
	if err == nil && isLast {
		list := fmt.Appendf(nil, "%s<BlockList>%s</BlockList>", xml.Header, &b.list)
		err = b.container.send(b.ctx, address+"?comp=blocklist", http.Header{"Content-Type": {"application/xml"}}, list)
	}
	return b.container.explain("write", b.key, err)
}

// abort leaves the blocks, which nobody sees and which the service drops after a week.
func (*blocks) abort() {}
