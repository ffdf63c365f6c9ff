package upcloud

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// storagePageSize is the maximum that the API allows.
const storagePageSize = 100

// GetDisk implements ports.Disks.
func (c *Client) GetDisk(ctx context.Context, id server.DiskID) (server.Disk, error) {
	storage, err := c.getStorage(ctx, "get disk", string(id))
	return toDisk(storage), err
}

// ListDisks implements ports.Disks.
func (c *Client) ListDisks(ctx context.Context, labels server.Labels) ([]server.Disk, error) {
	send := func(ctx context.Context, limit, offset int) (*http.Response, error) {
		return c.api.ListStorages(ctx, &upcloudapi.ListStoragesParams{Label: labelFilter(labels), Limit: limit, Offset: offset})
	}
	entries, err := c.listAll(ctx, "list disks", "storage", storagePageSize, send)
	if err != nil {
		return nil, err
	}
	disks, omitted, err := labelled("disk", entries, labels, func(entry any) (server.Disk, error) {
		wire, err := decode[upcloudapi.Storage](entry)
		return toDisk(wire), err
	})
	c.omissions.Store(fmt.Sprint("disks ", slices.Sorted(maps.Keys(labels))), omitted)
	// toDisk has removed the labels of backups and templates.
	return slices.DeleteFunc(disks, func(d server.Disk) bool { return !d.Labels.Contain(labels) }), err
}

// DeleteDisk implements ports.Disks.
func (c *Client) DeleteDisk(ctx context.Context, id server.DiskID) error {
	return c.write(ctx, byID("delete disk", id, c.api.DeleteStorage))
}

// SetDiskLabels implements ports.Disks.
func (c *Client) SetDiskLabels(ctx context.Context, id server.DiskID, labels server.Labels) error {
	var request upcloudapi.ModifyStorageRequest
	request.Storage.Labels = fromLabels(labels)
	return c.write(ctx, withBody("label disk", id, request, c.api.ModifyStorage))
}

// GetTemplate implements ports.Clusters.
func (c *Client) GetTemplate(ctx context.Context, id cluster.TemplateID) (cluster.Template, error) {
	storage, err := c.getStorage(ctx, "get template", string(id))
	return toTemplate(storage), err
}

// ListTemplates implements ports.Clusters.
func (c *Client) ListTemplates(ctx context.Context) ([]cluster.Template, error) {
	send := func(ctx context.Context, limit, offset int) (*http.Response, error) {
		return c.api.ListTemplates(ctx, &upcloudapi.ListTemplatesParams{Limit: limit, Offset: offset})
	}
	entries, err := c.listAll(ctx, "list templates", "storage", storagePageSize, send)
	if err != nil {
		return nil, err
	}
	templates, _ := readable(c, "template", entries, func(wire upcloudapi.Storage) (cluster.Template, error) {
		storage, err := checkStorage(wire)
		return toTemplate(storage), err
	})
	return templates, nil
}

func (c *Client) getStorage(ctx context.Context, name, id string) (upcloudapi.Storage, error) {
	return read(ctx, c, byID(name, id, c.api.GetStorage), func(answer upcloudapi.StorageAnswer) (upcloudapi.Storage, error) { return checkStorage(answer.Storage) })
}

func checkStorage(wire upcloudapi.Storage) (upcloudapi.Storage, error) {
	if !server.IsUUID(wire.UUID) {
		return upcloudapi.Storage{}, errMalformed
	}
	return wire, nil
}

func toDisk(wire upcloudapi.Storage) server.Disk {
	disk := server.Disk{ID: server.DiskID(wire.UUID), Title: wire.Title, SizeGB: wire.Size, Zone: wire.Zone, Tier: plan.Tier(wire.Tier), Attached: len(wire.Servers.Server) > 0}
	disk.Created, _ = time.Parse(time.RFC3339, wire.Created) // With a zero time, the disk is never garbage collected.
	// A backup or a template may inherit a root disk's labels, but it still belongs to the user.
	if wire.Type == "normal" {
		disk.Labels = toLabels(wire.Labels)
	}
	return disk
}

func toTemplate(wire upcloudapi.Storage) cluster.Template {
	template := cluster.Template{
		ID:     cluster.TemplateID(wire.UUID),
		Title:  wire.Title,
		SizeGB: wire.Size,
		Public: wire.Access == "public",
		Zone:   wire.Zone,
		// A private template may not say which type it is.
		RunsCloudInit: wire.Type == "template" && wire.TemplateType != "native",
	}
	if !template.Public {
		template.Tier = plan.Tier(wire.Tier)
	}
	return template
}
