package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a trace.
const (
	maxBytes  = 16 << 20
	maxRows   = 100_000
	maxLength = 31 * day
	// maxAtOnce is a limit on the pods that are wanted at one time.
	maxAtOnce = 10_000
)

const (
	day = 24 * time.Hour
	// maxProblems is how many bad rows an error names.
	maxProblems = 10
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 20
)

// Read reads CSV as programs and spreadsheets write it. The trace begins with the day of its earliest start, so times may be Unix times.
func Read(name string, file io.Reader) (Trace, error) {
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(raw) > maxBytes {
		return nil, fmt.Errorf("%s is over %d MiB; simulate a shorter part of it", name, maxBytes>>20)
	}
	t, err := findTable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	rows, problems := t.readRows()
	if len(problems) > 0 {
		return nil, joinProblems(name, problems)
	}
	rows.moveToFirstDay()
	if err := rows.checkLimits(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rows, nil
}

func joinProblems(name string, problems []error) error {
	var named []error
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		named = append(named, fmt.Errorf("%s:%w", name, problem))
	}
	if more := len(problems) - maxProblems; more > 0 {
		named = append(named, fmt.Errorf("%s has %d more bad rows", name, more))
	}
	return errors.Join(named...)
}

// table is the part of a file from its header on.
type table struct {
	records *csv.Reader
	// titleLines is the number of lines above the header.
	titleLines int
	header     []string
	styles     []numberStyle
}

// findTable takes the first line that names every column, with any of the delimiters that spreadsheets use.
func findTable(text string) (table, error) {
	if strings.TrimSpace(text) == "" {
		return table{}, fmt.Errorf("it is empty; write CSV with the columns %s", strings.Join(columns, ","))
	}
	missing := columns
	for titleLines := 0; titleLines <= maxTitleLines && text != ""; titleLines++ {
		line, rest, _ := strings.Cut(text, "\n")
		for _, delimiter := range ",;\t|" {
			header, _ := newReader(line, delimiter).Read() // A line that is not CSV names no column.
			header = normalized(header)
			absent := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return slices.Contains(header, column) })
			if len(absent) == 0 {
				styles := stylesOf(numberCells(newReader(rest, delimiter), header), delimiter)
				return table{records: newReader(rest, delimiter), titleLines: titleLines, header: header, styles: styles}, checkUnique(header)
			}
			if len(absent) < len(missing) {
				missing = absent
			}
		}
		text = rest
	}
	return table{}, fmt.Errorf("its header lacks %s; save it as CSV in UTF-8, with the columns %s", strings.Join(missing, ", "), strings.Join(columns, ","))
}

// numberCells stops at a line that is not CSV, which readRows reports.
func numberCells(records *csv.Reader, header []string) iter.Seq[string] {
	numberColumns := []string{start.column, end.column, cpu.column, memory.column}
	return func(yield func(string) bool) {
		for {
			cells, err := records.Read()
			if err != nil {
				return
			}
			for i := range min(len(cells), len(header)) {
				if slices.Contains(numberColumns, header[i]) && !yield(strings.TrimSpace(cells[i])) {
					return
				}
			}
		}
	}
}

func newReader(text string, delimiter rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

func normalized(cells []string) (names []string) {
	for _, cell := range cells {
		names = append(names, strings.ToLower(strings.TrimSpace(cell)))
	}
	return names
}

func checkUnique(header []string) error {
	for i, name := range header {
		if slices.Contains(columns, name) && slices.Index(header, name) < i {
			return fmt.Errorf("its header has the column %s twice; remove or rename one", name)
		}
	}
	return nil
}

// readRows returns problems that begin with the number of their line.
func (t table) readRows() (rows Trace, problems []error) {
	first := map[string]Row{}
	for len(rows) <= maxRows {
		cells, err := t.records.Read()
		if malformed, isMalformed := errors.AsType[*csv.ParseError](err); isMalformed {
			return nil, append(problems, fmt.Errorf("%d: %w; quote the whole cell, and double each quote in it", t.lineOf(malformed.StartLine), malformed.Err))
		} else if err != nil {
			break
		}
		if strings.TrimSpace(strings.Join(cells, "")) == "" || slices.Equal(normalized(cells), t.header) {
			continue
		}
		row, err := t.parse(cells)
		if err := cmp.Or(err, checkReplica(row, first)); err != nil {
			line, _ := t.records.FieldPos(0)
			problems = append(problems, fmt.Errorf("%d: %w", t.lineOf(line), err))
		}
		rows = append(rows, row)
	}
	return rows, problems
}

func (t table) lineOf(lineBelowHeader int) int { return t.titleLines + 1 + lineBelowHeader }

func (t table) parse(cells []string) (row Row, err error) {
	if len(cells) > len(t.header) && strings.TrimSpace(strings.Join(cells[len(t.header):], "")) != "" {
		return row, fmt.Errorf("it has %d cells, and the header %d; quote a cell that contains %q", len(cells), len(t.header), t.records.Comma)
	}
	text := func(column string) string {
		if i := slices.Index(t.header, column); i < len(cells) {
			return strings.TrimSpace(cells[i])
		}
		return ""
	}
	number := func(u unit) float64 {
		value, invalid := u.parse(text(u.column), t.styles)
		err = cmp.Or(err, invalid)
		return value
	}
	row = Row{
		Start: time.Duration(number(start) * float64(time.Second)), End: time.Duration(number(end) * float64(time.Second)),
		MilliCPU: int64(number(cpu)), MemoryMiB: int64(number(memory)), Kind: Kind(strings.ToLower(text("kind"))), Name: text("name"),
	}
	if err := cmp.Or(err, row.check()); err != nil {
		return Row{}, err
	}
	return row, nil
}

func (r Row) check() error {
	switch {
	case r.End < r.Start:
		return errors.New("end is before start; both are seconds from the same moment")
	case r.Kind != Replica && r.Kind != Job:
		return fmt.Errorf("kind is %.40q; use %s or %s", r.Kind, Replica, Job)
	case r.Kind == Replica && r.Name == "":
		return errors.New("name is empty; name the Deployment that the replica belongs to")
	}
	return nil
}

// checkReplica compares a replica with the first of its Deployment, and adds it to those if it is the first.
func checkReplica(row Row, first map[string]Row) error {
	if row.Kind != Replica {
		return nil
	}
	earlier, isKnown := first[row.Name]
	if !isKnown {
		first[row.Name] = row
	} else if earlier.MilliCPU != row.MilliCPU || earlier.MemoryMiB != row.MemoryMiB {
		return fmt.Errorf("an earlier replica of %.40q has cpu %d and memory %d; give a Deployment a new name when its requests change",
			row.Name, earlier.MilliCPU, earlier.MemoryMiB)
	}
	return nil
}

func (t Trace) moveToFirstDay() {
	midnight := t.Start().Truncate(day)
	for i := range t {
		t[i].Start -= midnight
		t[i].End -= midnight
	}
}

func (t Trace) checkLimits() error {
	const fix = "simulate a shorter part of it"
	switch {
	case len(t) == 0:
		return errors.New("it has no rows; add a line for each replica and each job")
	case len(t) > maxRows:
		return fmt.Errorf("it has over %d rows; %s", maxRows, fix)
	case t.End() > maxLength:
		return fmt.Errorf("it covers over %d days; check that start and end are seconds, or %s", maxLength/day, fix)
	case t.mostAtOnce() > maxAtOnce:
		return fmt.Errorf("it has over %d pods at one time; simulate some of its workloads", maxAtOnce)
	}
	return nil
}

func (t Trace) mostAtOnce() (most int) {
	var starts, ends []time.Duration
	for _, row := range t {
		starts = append(starts, row.Start)
		ends = append(ends, row.End)
	}
	slices.Sort(starts)
	slices.Sort(ends)
	for i, at := range starts {
		ended, _ := slices.BinarySearch(ends, at+1)
		most = max(most, i+1-ended)
	}
	return most
}
