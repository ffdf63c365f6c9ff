package upcloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// serverPageSize is the maximum that the API allows. A cluster's servers then fit on one page, so none can
// move to another page during a listing.
const serverPageSize = 1000

// GetServer implements ports.Servers.
func (c *Client) GetServer(ctx context.Context, id server.ID) (server.Server, error) {
	return read(ctx, c, byID("get server", id, c.api.GetServer), toServerDetails)
}

// ListServers implements ports.Servers.
func (c *Client) ListServers(ctx context.Context, labels server.Labels) ([]server.Server, error) {
	send := func(ctx context.Context, limit, offset int) (*http.Response, error) {
		return c.api.ListServers(ctx, &upcloudapi.ListServersParams{Label: labelFilter(labels), Limit: limit, Offset: offset})
	}
	entries, err := c.listAll(ctx, "list servers", "server", serverPageSize, send)
	if err != nil {
		return nil, err
	}
	servers, omitted, err := labelled("server", entries, labels, toServer)
	c.omissions.Store(fmt.Sprint("servers ", slices.Sorted(maps.Keys(labels))), omitted)
	return servers, err
}

// StopServer implements ports.Servers.
func (c *Client) StopServer(ctx context.Context, id server.ID, mode server.StopMode) error {
	var request upcloudapi.StopServerRequest
	request.StopServer.StopType = upcloudapi.StopTypeHard
	if mode == server.SoftStop {
		request.StopServer.StopType = upcloudapi.StopTypeSoft
		request.StopServer.Timeout = strconv.Itoa(int(server.StopTimeout.Seconds()))
	}
	return c.write(ctx, withBody("stop server", id, request, c.api.StopServer))
}

// RestartServer implements ports.Servers.
func (c *Client) RestartServer(ctx context.Context, id server.ID, timeout time.Duration) error {
	var request upcloudapi.RestartServerRequest
	request.RestartServer.StopType = upcloudapi.StopTypeSoft
	request.RestartServer.Timeout = strconv.Itoa(int(timeout.Seconds()))
	request.RestartServer.TimeoutAction = upcloudapi.TimeoutActionDestroy
	return c.write(ctx, operation{name: "restart server", resource: string(id), send: func(ctx context.Context) (*http.Response, error) {
		return c.api.RestartServer(sendOnce(ctx), string(id), request)
	}})
}

// DeleteServer implements ports.Servers.
func (c *Client) DeleteServer(ctx context.Context, id server.ID) error {
	return c.write(ctx, byID("delete server", id, c.api.DeleteServer))
}

// SetServerLabels implements ports.Servers.
func (c *Client) SetServerLabels(ctx context.Context, id server.ID, labels server.Labels) error {
	var request upcloudapi.ModifyServerRequest
	request.Server.Labels = &upcloudapi.WrappedLabels{Label: fromLabels(labels)}
	return c.write(ctx, withBody("label server", id, request, c.api.ModifyServer))
}

// CheckServerGroup implements ports.Clusters.
func (c *Client) CheckServerGroup(ctx context.Context, id string) error {
	_, err := read(ctx, c, byID("get server group", id, c.api.GetServerGroup), func(answer upcloudapi.ServerGroupAnswer) (struct{}, error) {
		if answer.ServerGroup.UUID != id {
			return struct{}{}, errMalformed
		}
		return struct{}{}, nil
	})
	return err
}

// toServerDetails needs only what identifies the server and its disks, so that an odd value elsewhere cannot keep it from being removed.
func toServerDetails(answer any) (server.Server, error) {
	details := field(answer, "server")
	_, err := decode[upcloudapi.Server](map[string]any{"labels": field(details, "labels"), "storage_devices": field(details, "storage_devices")})
	s, _ := toServer(details)
	if err != nil || !server.IsUUID(string(s.ID)) || s.State == "" {
		return server.Server{}, cmp.Or[error](err, errMalformed)
	}
	return s, nil
}

// toServer returns all that it could read, also with an error.
func toServer(entry any) (server.Server, error) {
	wire, err := decode[upcloudapi.Server](entry)
	cores, coresErr := decode[int](wire.CoreNumber)
	memory, memoryErr := decode[int](wire.MemoryAmount)
	if err == nil && (wire.State == "" || coresErr != nil || memoryErr != nil) {
		err = malformedError{"state, core_number or memory_amount"}
	}
	s := server.Server{
		ID:         server.ID(wire.UUID),
		Hostname:   wire.Hostname,
		Plan:       wire.Plan,
		Cores:      cores,
		MemoryMiB:  memory,
		Zone:       wire.Zone,
		State:      server.State(wire.State),
		Labels:     toLabels(wire.Labels.Label),
		Disks:      attachedDisks(wire),
		FirewallOn: wire.Firewall == "on" || wire.Firewall == "yes",
	}
	if wire.Created > 0 {
		s.Created = time.Unix(wire.Created, 0).UTC()
	}
	for _, address := range wire.IPAddresses.IPAddress {
		s.Public = s.Public || address.Access == "public"
		if ip, err := netip.ParseAddr(address.Address); err == nil && ip.Is4() && address.Access == "utility" {
			s.UtilityAddress = ip
		}
	}
	return s, err
}

func attachedDisks(wire upcloudapi.Server) (disks []server.Disk) {
	for _, device := range wire.StorageDevices.StorageDevice {
		if device.Storage == "" {
			continue // An empty CD-ROM drive.
		}
		disks = append(disks, server.Disk{
			ID: server.DiskID(device.Storage), Title: device.StorageTitle, SizeGB: device.StorageSize, Labels: toLabels(device.Labels),
		})
	}
	return disks
}
