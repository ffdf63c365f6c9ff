package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// format is the value of --output.
type format string

var formats = []string{"table", "json", "yaml"}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	*f = format(value)
	if !slices.Contains(formats, value) {
		return errors.New("use table, json or yaml")
	}
	return nil
}

func addOutputFlag(cmd *cobra.Command) *format {
	f := new(format("table"))
	cmd.Flags().VarP(f, "output", "o", "table, json or yaml")
	completeFlag(cmd, "output", formats...)
	return f
}

func completeFlag(cmd *cobra.Command, name string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

// print writes the result as JSON or YAML, or calls render for table output.
func (f *format) print(cmd *cobra.Command, result any, render func(*textOutput)) error {
	var text []byte
	var err error
	switch *f {
	case "json":
		text, err = json.MarshalIndent(result, "", "  ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(result)
	default:
		p := newTextOutput(isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
		render(p)
		text = p.finish()
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return asFailure(err)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// textOutput is human-readable output. Consecutive rows are aligned.
type textOutput struct {
	text   strings.Builder
	cells  *tabwriter.Writer
	colour bool
}

func newTextOutput(colour bool) *textOutput {
	p := &textOutput{colour: colour}
	p.cells = tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	return p
}

func (p *textOutput) row(cells ...any) {
	texts := lo.Map(cells, func(cell any, _ int) string { return plain(fmt.Sprint(cell)) })
	_, _ = fmt.Fprintln(p.cells, strings.Join(texts, "\t"))
}

func (p *textOutput) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// rows prints each text after the prefix, with the status in the first column.
func (p *textOutput) rows(status, prefix string, texts []string) {
	for _, text := range texts {
		p.row(status, prefix+text)
	}
}

var colours = map[string]string{"ok": "32", "warning": "33", "skipped": "2", "error": "31", "failed": "31"}

// finish colours a line's first word, once the columns have been measured.
func (p *textOutput) finish() []byte {
	_ = p.cells.Flush() // It writes to memory.
	var out strings.Builder
	for line := range strings.Lines(p.text.String()) {
		line = strings.TrimRight(line, " \n")
		if word, rest, _ := strings.Cut(line, " "); p.colour && colours[word] != "" {
			line = "\x1b[" + colours[word] + "m" + word + "\x1b[0m " + rest
		}
		out.WriteString(line + "\n")
	}
	return []byte(out.String())
}

// plain replaces control characters, so that text from files and clusters cannot control the terminal or break a table.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func printNotice(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(plain(fmt.Sprintf(format, args...)))
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// progressInterval is how long a command may be silent.
const progressInterval = 2 * time.Second

// showProgress prints the elapsed time until stop is called.
func showProgress(out io.Writer, activity string) (stop func()) {
	began := time.Now()
	done := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for wait := progressInterval; ; wait = min(2*wait, 8*progressInterval) {
			select {
			case <-done:
				return
			case <-time.After(wait):
				_, _ = fmt.Fprintf(out, "%s... %.0f s\n", activity, time.Since(began).Seconds())
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}
