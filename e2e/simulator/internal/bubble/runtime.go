package bubble

import (
	"runtime"
	"slices"
	_ "unsafe" // For go:linkname.
)

// The runtime's two tables have an entry for each reason for which a goroutine can wait. These are their beginnings.
const waitReasons = 32

//go:linkname waitReasonStrings runtime.waitReasonStrings
var waitReasonStrings [waitReasons]string

//go:linkname isIdleInSynctest runtime.isIdleInSynctest
var isIdleInSynctest [waitReasons]bool

// letTimePassOnMutexes makes a wait for a mutex count as idle. Otherwise the clock stops for good when one goroutine
// sleeps while it holds a lock that another waits for. Core's cluster state does that when an informer starts.
func letTimePassOnMutexes() {
	for _, reason := range []string{"sync.Mutex.Lock", "sync.RWMutex.RLock", "sync.RWMutex.Lock"} {
		isIdleInSynctest[slices.Index(waitReasonStrings[:], reason)] = true
	}
}

// blockFinalizers occupies the one goroutine that runs finalizers. That is outside the bubble, and
// the finalizer of core's caches sends on a channel that was made inside, which is a fatal error.
func blockFinalizers() {
	blocked := make(chan struct{})
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		close(blocked)
		select {}
	})
	runtime.GC()
	<-blocked
}
