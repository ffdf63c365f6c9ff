package core

import (
	"errors"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
)

// countedValue counts how often it is encoded.
type countedValue struct{ encodings *int }

func (v countedValue) MarshalLog() any {
	*v.encodings++
	return "value"
}

func TestALazyLoggerWritesTheSameLinesAndEncodesNothingElse(t *testing.T) {
	write := func(wrap func(logr.Logger) logr.Logger) (lines []string, encodingsBefore int) {
		var encodings int
		base := funcr.New(func(name, line string) { lines = append(lines, name+line) }, funcr.Options{LogCaller: funcr.All})
		logger := wrap(base).WithName("controller").WithValues("NodeClaim", countedValue{&encodings})
		logger.WithValues("unused", true).V(1).Info("too detailed")
		encodingsBefore = encodings
		logger.WithValues("attempt", 2).Info("launched", "plan", "small")
		logger.Error(errors.New("refused"), "failed launching")
		return lines, encodingsBefore
	}

	expected, _ := write(func(base logr.Logger) logr.Logger { return base })
	lines, encodingsBefore := write(lazyLogger)

	assert.Len(t, lines, 2)
	assert.Equal(t, expected, lines)
	assert.Zero(t, encodingsBefore)
}
