package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/term"
)

// progress shows how far all runs are together. A terminal gets one line that changes, and a log a line for each tenth.
type progress struct {
	out        io.Writer
	isTerminal bool

	mu      sync.Mutex
	shares  []float64
	percent int
}

func newProgress(out io.Writer, runs int) *progress {
	file, isFile := out.(*os.File)
	return &progress{out: out, isTerminal: isFile && term.IsTerminal(int(file.Fd())), shares: make([]float64, runs)}
}

func (p *progress) set(run int, share float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares[run] = share
	percent := int(100 * lo.Mean(p.shares))
	switch {
	case p.isTerminal:
		_, _ = fmt.Fprintf(p.out, "\r%3d%% done", percent)
	case percent/10 > p.percent/10:
		_, _ = fmt.Fprintf(p.out, "%3d%% done\n", percent)
	}
	p.percent = percent
}

func (p *progress) end() {
	if p.isTerminal {
		_, _ = fmt.Fprint(p.out, "\r         \r")
	}
}
