package upcloudtest

import "time"

// Event is something that happened in the account.
type Event string

// The events of the ledger.
const (
	CreateRefused    Event = "create refused"
	ServerCreated    Event = "server created"
	ServerStarted    Event = "server started"
	ServerRelabelled Event = "server relabelled"
	PowerCut         Event = "power cut"
	ServerStopped    Event = "server stopped"
	ServerRestarted  Event = "server restarted"
	// Interrupted comes before the stop or deletion of a server by anyone but the API's caller.
	Interrupted     Event = "server interrupted"
	ServerDeleted   Event = "server deleted"
	DiskDeleted     Event = "disk deleted"
	VolumeDestroyed Event = "data volume destroyed"
)

// Entry is one line of the ledger, the cloud's own account of what was done to it.
type Entry struct {
	At    time.Time
	Event Event
	// Resource is the UUID of the server or the storage.
	Resource string
	// Server is the server as it was then, for an event about one.
	Server Server
}

// Ledger returns the entries for these events, or else all, oldest first.
func (c *Cloud) Ledger(events ...Event) []Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return matching(c.ledger, events, func(e Entry) Event { return e.Event })
}

func (c *Cloud) record(event Event, resource string, s Server) {
	c.ledger = append(c.ledger, Entry{At: time.Now(), Event: event, Resource: resource, Server: s})
}
