package faults

import (
	"math/rand/v2"
	"time"
)

// Pick returns one of the values.
func Pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// RandomForAPI returns a fault of the API or the account. Listings lag for less than a launch waits for them.
func RandomForAPI(random *rand.Rand) Request {
	request := Request{
		Name: Pick(random, "lost-reply", "lost-reply", "late-reply", "truncated", "malformed", "throttled", "server-error", "server-error",
			"too-many-creates", "denied", "listing-lag", "slow-stop", "sold-out", "revoked-token", "never-boot", "stuck-volumes"),
		Target: Pick(random, "", "createServer", "createServer", "listServers", "getServer", "stopServer", "deleteServer", "deleteStorage"),
		Times:  1 + random.IntN(4), AfterEffect: random.IntN(3) > 0, For: time.Duration(5+random.IntN(30)) * time.Second,
	}
	switch request.Name {
	case "too-many-creates", "denied":
		// The provider trusts UpCloud's own rejections, so these calls must not take effect.
		request.Target = ""
		request.AfterEffect = false
	case "sold-out":
		request.Target = Pick(random, "STARTER-1xCPU-2GB", "STARTER-2xCPU-2GB", "STARTER-4xCPU-8GB", "GPU-SPOT-8xCPU-64GB-1xL4")
	}
	return request
}
