package upcloud

import (
	"context"
	"errors"
	"net/http"
)

// maxPages prevents an endless listing.
const maxPages = 100

// pageRequest asks for one page of a listing.
type pageRequest func(ctx context.Context, limit, offset int) (*http.Response, error)

// listAll reads pages until one is not full, because the API returns no total. An entry can appear on two pages
// if the list changes between requests, so duplicates are removed. The entries are in {kind+"s": {kind: [...]}}.
func (c *Client) listAll(ctx context.Context, name, kind string, pageSize int, send pageRequest) ([]any, error) {
	var all []any
	seen := map[string]bool{}
	for number := range maxPages {
		entries, err := read(ctx, c, operation{name: name, send: func(ctx context.Context) (*http.Response, error) {
			return send(ctx, pageSize, number*pageSize)
		}}, func(answer any) ([]any, error) { return entriesOf(answer, kind+"s", kind) })
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if id, _ := field(entry, "uuid").(string); id == "" || !seen[id] {
				seen[id] = true
				all = append(all, entry)
			}
		}
		// A page longer than requested is the whole list, from an endpoint that ignores paging.
		if len(entries) != pageSize {
			return all, nil
		}
	}
	return nil, errors.New("an UpCloud listing has too many pages")
}
