package core

import (
	"slices"

	"github.com/go-logr/logr"
)

// lazyLogger encodes a logger's values only when it writes a line. Each reconcile adds several, and few write anything.
func lazyLogger(base logr.Logger) logr.Logger { return logr.New(lazySink{base: base}) }

type lazySink struct {
	base   logr.Logger
	values []any
}

// ownFrames are the sink's method and logr's call of it.
const ownFrames = 2

func (s lazySink) Init(logr.RuntimeInfo) {}

func (s lazySink) Enabled(level int) bool { return s.base.V(level).Enabled() }

func (s lazySink) Info(level int, message string, values ...any) {
	s.base.WithCallDepth(ownFrames).WithValues(s.values...).V(level).Info(message, values...)
}

func (s lazySink) Error(err error, message string, values ...any) {
	s.base.WithCallDepth(ownFrames).WithValues(s.values...).Error(err, message, values...)
}

func (s lazySink) WithValues(values ...any) logr.LogSink {
	return lazySink{s.base, slices.Concat(s.values, values)}
}

func (s lazySink) WithName(name string) logr.LogSink {
	return lazySink{s.base.WithName(name), s.values}
}
