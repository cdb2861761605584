package storage_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// cloud is a server of one bucket. It has the real services' awkward habits that their emulators lack.
type cloud struct {
	*httptest.Server
	url string

	mutex           sync.Mutex
	objects, staged map[string][]byte
	// intercept reports whether it has answered a request.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newCloud(t *testing.T, scheme string, serve func(*cloud, http.ResponseWriter, *http.Request, []byte)) *cloud {
	c := &cloud{objects: map[string][]byte{}, staged: map[string][]byte{}}
	c.url = scheme + "://" + strings.ToLower(rand.Text())
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.intercept == nil || !c.intercept(w, r) {
			serve(c, w, r, body)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *cloud) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.intercept = intercept
}

// page returns two of the sorted names that have the prefix, from the one named on, and the name after them.
func page(names []string, prefix, from string) (some []string, next string) {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	names = append(names[max(slices.Index(names, from), 0):], "", "", "")
	return slices.DeleteFunc(names[:2:2], func(name string) bool { return name == "" }), names[2]
}

func (c *cloud) serveObject(w http.ResponseWriter, r *http.Request, name string) {
	switch content, exists := c.objects[name]; {
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(c.objects, name)
	default:
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(content))
	}
}

func newGCS(t *testing.T) *cloud {
	c := newCloud(t, "gs", serveGCS)
	t.Setenv("STORAGE_EMULATOR_HOST", c.URL)
	return c
}

func serveGCS(c *cloud, w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	_, name, _ := strings.Cut(r.URL.Path, "/o/")
	describe := func(name string) map[string]string {
		return map[string]string{"name": name, "size": fmt.Sprint(len(c.objects[name]))}
	}
	_, exists := c.objects[name+query.Get("name")]
	switch {
	case query.Get("ifGenerationMatch") == "0" && exists:
		w.WriteHeader(http.StatusPreconditionFailed)
	case query.Get("uploadType") == "media":
		c.objects[query.Get("name")] = body
	case query.Get("uploadType") == "resumable":
		w.Header().Set("Location", c.URL+"/session/o/"+query.Get("name"))
	case r.Method == http.MethodPut:
		const mostKept = 5 << 20
		c.staged[name] = append(c.staged[name], body[:min(len(body), mostKept)]...)
		if path.Base(r.Header.Get("Content-Range")) == fmt.Sprint(len(c.staged[name])) {
			c.objects[name] = c.staged[name]
			_ = json.NewEncoder(w).Encode(describe(name))
			return
		}
		w.Header().Set("Range", fmt.Sprintf("bytes=0-%d", len(c.staged[name])-1))
		w.WriteHeader(http.StatusPermanentRedirect)
	case name == "":
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.objects)), func(name string) bool {
			return name < query.Get("startOffset")
		})
		some, next := page(names, query.Get("prefix"), query.Get("pageToken"))
		var items []map[string]string
		for _, name := range some {
			items = append(items, describe(name))
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items, "nextPageToken": next})
	case exists && query.Has("fields"):
		_ = json.NewEncoder(w).Encode(describe(name))
	default:
		c.serveObject(w, r, name)
	}
}

// newAzure has a hierarchical namespace.
func newAzure(t *testing.T) *cloud {
	c := newCloud(t, "az", serveAzure)
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "BlobEndpoint="+c.URL+";SharedAccessSignature=sig=the-secret")
	return c
}

var blockID = regexp.MustCompile(`<Latest>([^<]*)`)

func serveAzure(c *cloud, w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	_, name, _ := strings.Cut(r.URL.Path[1:], "/")
	_, exists := c.objects[name]
	switch {
	case query.Get("comp") == "list":
		c.listBlobs(w, query.Get("prefix"), query.Get("marker"))
	case query.Get("comp") == "block":
		c.staged[query.Get("blockid")] = body
	case query.Get("comp") == "blocklist":
		for _, id := range blockID.FindAllSubmatch(body, -1) {
			c.objects[name] = append(c.objects[name], c.staged[string(id[1])]...)
		}
	case r.Header.Get("If-None-Match") == "*" && exists:
		answer(w, http.StatusConflict, "BlobAlreadyExists")
	case r.Method == http.MethodPut:
		c.objects[name] = body
	case slices.Contains(c.folders(), name):
		w.Header().Set("X-Ms-Meta-Hdi_isfolder", "true")
	default:
		c.serveObject(w, r, name)
	}
}

func (c *cloud) folders() (names []string) {
	for name := range c.objects {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			names = append(names, folder)
		}
	}
	return names
}

func (c *cloud) listBlobs(w io.Writer, prefix, marker string) {
	names := slices.AppendSeq(c.folders(), maps.Keys(c.objects))
	slices.SortFunc(names, func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	})
	type blob struct {
		Name     string
		Size     int    `xml:"Properties>Content-Length"`
		Modified string `xml:"Properties>Last-Modified"`
		IsFolder bool   `xml:"Metadata>hdi_isfolder"`
	}
	type EnumerationResults struct {
		Blobs      []blob `xml:"Blobs>Blob"`
		NextMarker string
	}
	some, next := page(slices.Compact(names), prefix, marker)
	results := EnumerationResults{NextMarker: next}
	for _, name := range some {
		content, isBlob := c.objects[name]
		modified := time.Now().UTC().Format(http.TimeFormat)
		results.Blobs = append(results.Blobs, blob{name, len(content), modified, !isBlob})
	}
	_ = xml.NewEncoder(w).Encode(results)
}
