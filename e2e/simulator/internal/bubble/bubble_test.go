package bubble_test

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/bubble/bubbletest"
)

func TestTimePassesWhileAGoroutineWaitsForAMutex(t *testing.T) {
	t.Parallel()
	waited := bubbletest.Measure(t, func(*testing.T) time.Duration {
		var mu sync.Mutex
		mu.Lock()
		time.AfterFunc(time.Hour, mu.Unlock)
		mu.Lock()
		defer mu.Unlock()
		return time.Since(bubble.Start)
	})

	assert.Equal(t, time.Hour, waited)
}

func TestAStalledClockFailsWithTheStacks(t *testing.T) {
	t.Parallel()
	_, output, err := bubbletest.Try(t, func(t *testing.T) error {
		time.Sleep(90*time.Second + time.Millisecond)
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		_, _ = reader.Read(make([]byte, 1))
		return writer.Close()
	})

	require.Error(t, err)
	assert.Contains(t, output, "The virtual clock has stopped 1m30s after the start: a goroutine waits for something outside the simulation")
	assert.Contains(t, output, "os.(*File).Read")
}

func TestAFailureInABubbleFailsItsProcess(t *testing.T) {
	t.Parallel()
	_, output, err := bubbletest.Try(t, func(t *testing.T) bool {
		t.Error("the bill has doubled")
		return true
	})

	require.Error(t, err)
	assert.Contains(t, output, "the bill has doubled")
}
