package upcloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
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

// Unreadable implements ports.Accounts.
func (c *Client) Unreadable() []string {
	var all []string
	for _, omitted := range c.omissions.Range {
		all = append(all, omitted.([]string)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// nameOf names an entry of a listing, such as `plan "STARTER-2xCPU-4GB"`.
func nameOf(kind string, entry any) string {
	for _, key := range []string{"uuid", "name"} {
		if name, _ := field(entry, key).(string); name != "" {
			return fmt.Sprintf("%s %.80q", kind, name)
		}
	}
	return "a " + kind + " with no name"
}

func leftOut(name string, err error) string {
	return fmt.Sprintf("%s, which is left out (%v)", name, err)
}

// readable converts each entry that it can, and records the others as omissions, which it also returns.
func readable[Wire, T any](c *Client, kind string, entries []any, convert func(Wire) (T, error)) (items []T, omitted []string) {
	for _, entry := range entries {
		item, err := decodeWith(entry, convert)
		if err != nil {
			omitted = append(omitted, leftOut(nameOf(kind, entry), err))
			continue
		}
		items = append(items, item)
	}
	c.omissions.Store(kind, omitted)
	return items, omitted
}

// labelled converts the entries that have all of the labels. No such entry is left out, because it would look gone: one with an
// unreadable field is kept without it. That fails only if the ID or the labels, which say whose it is, cannot be read.
func labelled[Item any](kind string, entries []any, wanted server.Labels, convert func(entry any) (Item, error)) (items []Item, omitted []string, _ error) {
	for _, entry := range entries {
		labels, err := decode[[]upcloudapi.Label](field(entry, "labels"))
		if field(entry, "labels") == nil && len(wanted) > 0 {
			err = errMalformed // UpCloud's filter has chosen it for labels that it does not show.
		}
		id, _ := field(entry, "uuid").(string)
		switch {
		// UpCloud does not document how exactly its filter matches.
		case err == nil && !toLabels(labels).Contain(wanted):
			continue
		case err != nil || !server.IsUUID(id):
			return nil, nil, &fault.Error{
				Kind: fault.Outage, Unreadable: true, Operation: "list " + kind + "s", Detail: "the UUID or the labels of " + nameOf(kind, entry) + " are not in the expected format",
			}
		}
		item, err := convert(entry)
		if err != nil {
			omitted = append(omitted, fmt.Sprintf("%s, which is read without one field (%v)", nameOf(kind, entry), err))
		}
		items = append(items, item)
	}
	return items, omitted, nil
}
