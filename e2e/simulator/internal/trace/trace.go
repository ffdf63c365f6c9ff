// Package trace describes a load: which pods are wanted, and when. It reads and writes one as CSV, and has seeded loads of its own.
package trace

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"
)

// Kind says what a row stands for.
type Kind string

// The kinds.
const (
	// Replica is one replica of the Deployment Name, from Start to End.
	Replica Kind = "replica"
	// Job arrives at Start, and needs to run for End - Start. It starts again if it is evicted.
	Job Kind = "job"
)

// Row is one replica or one job.
type Row struct {
	Start, End time.Duration
	MilliCPU   int64
	MemoryMiB  int64
	Kind       Kind
	Name       string
}

// Trace is a load. The order of its rows does not matter.
type Trace []Row

// columns are the names in the header.
var columns = []string{"start", "end", "cpu", "memory", "kind", "name"}

// Start is when the first row starts.
func (t Trace) Start() time.Duration {
	start := t.End()
	for _, row := range t {
		start = min(start, row.Start)
	}
	return start
}

// End is when the last row ends.
func (t Trace) End() (end time.Duration) {
	for _, row := range t {
		end = max(end, row.End)
	}
	return end
}

// Write writes the trace as CSV.
func (t Trace) Write(w io.Writer) error {
	records := [][]string{columns}
	seconds := func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }
	for _, row := range t {
		records = append(records, []string{
			seconds(row.Start), seconds(row.End), strconv.FormatInt(row.MilliCPU, 10), strconv.FormatInt(row.MemoryMiB, 10), string(row.Kind), row.Name,
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}
