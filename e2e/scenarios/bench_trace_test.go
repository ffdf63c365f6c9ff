package scenarios

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
)

const (
	tracePods = 300
	// traceDivisor brings the requests of a large GPU cluster to the size of a UKS cluster.
	traceDivisor = 8
	// traceSpeed is a minute for each benchTick.
	traceSpeed = 10
)

// tracedPod has its times at real speed.
type tracedPod struct {
	arrives, leaves time.Duration
	milliCPU, mib   int
}

// loadTrace returns the shortest stretch of the recorded trace in which tracePods pods arrive, if that is next to this checkout.
func loadTrace(t *testing.T) (name string, pods []tracedPod) {
	t.Helper()
	text, err := os.ReadFile("../../../shared/packing/openb-pods.csv")
	if errors.Is(err, fs.ErrNotExist) {
		return "synthetic trace", syntheticTrace()
	}
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for _, row := range rows[1:] {
		number := func(column string) int {
			value, err := strconv.Atoi(row[slices.Index(rows[0], column)])
			require.NoError(t, err)
			return value
		}
		pods = append(pods, tracedPod{
			arrives: time.Duration(number("creation_time")) * time.Second, leaves: time.Duration(number("deletion_time")) * time.Second,
			milliCPU: number("cpu_milli") / traceDivisor, mib: number("memory_mib") / traceDivisor,
		})
	}
	slices.SortStableFunc(pods, func(a, b tracedPod) int { return cmp.Compare(a.arrives, b.arrives) })
	length := func(first int) time.Duration { return pods[first+tracePods-1].arrives - pods[first].arrives }
	best := 0
	for first := range len(pods) - tracePods {
		if length(first) < length(best) {
			best = first
		}
	}
	return "Alibaba trace", pods[best : best+tracePods]
}

// syntheticTrace has mostly short pods, and some that run for hours.
func syntheticTrace() (pods []tracedPod) {
	random := rand.New(rand.NewPCG(1, 0))
	var at time.Duration
	for range tracePods {
		at += time.Duration(random.ExpFloat64() * float64(90*time.Second))
		runs := time.Duration(math.Exp(1.5*random.NormFloat64()) * float64(6*time.Minute))
		pods = append(pods, tracedPod{arrives: at, leaves: at + runs, milliCPU: 250 << random.IntN(4), mib: 1024 << random.IntN(3)})
	}
	return pods
}

func TestBenchTrace(t *testing.T) {
	results := benchmark(t, "trace\tfeatures\tbill in EUR\tservers\twait in seconds at real speed: median\tmean\t95th percentile\tpods that never ran\tevictions")
	name, pods := loadTrace(t)
	for features, annotations := range map[string]string{
		"all":                  "",
		"none (stock)":         stockPacking + ", " + notHeld + ", " + unprotected,
		"packing":              notRebalanced + ", " + notHeld,
		"packing, rebalancing": notHeld,
		"packing, paid hour":   notRebalanced,
		"paid hour":            stockPacking,
	} {
		t.Run(features, func(t *testing.T) {
			c := start(t, scaledSetup())
			c.apply(daemonSets)
			c.applyClass("")
			c.applyPool(pool{annotations: annotations, spec: defaultDisruption})
			c.awaitPoolsReady()

			waits := c.replay(pods)
			evictions := c.evictions()
			for waited := time.Now(); len(c.Cloud.Servers()) > 0 && time.Since(waited) < 2*benchPeriod; {
				time.Sleep(time.Second)
			}
			c.awaitNothingLeft()
			var sum float64
			for _, wait := range waits {
				sum += wait
			}
			results.add(name+"\t"+features, "%.4f\t%d\t%.0f\t%.0f\t%.0f\t%d\t%d",
				c.Cloud.Bill().Cents/100, len(c.bought()), waits.median(), sum/float64(len(waits)), waits[len(waits)*95/100], len(pods)-len(waits), evictions)
		})
	}
}

// replay gives each pod a Deployment, so that an evicted pod comes back. All are deleted ten minutes after the last arrives, if not before.
// It returns how long each pod waited until it first ran, sorted.
func (c *cluster) replay(pods []tracedPod) (waits runs) {
	began := time.Now()
	end := pods[len(pods)-1].arrives + 10*time.Minute
	waiting := map[string]time.Time{}
	deployments := map[int]*appsv1.Deployment{}
	for next := 0; next < len(pods) || len(deployments) > 0; time.Sleep(500 * time.Millisecond) {
		now := pods[0].arrives + traceSpeed*time.Since(began)
		for ; next < len(pods) && pods[next].arrives <= now; next++ {
			d := sandbox.Deployment(fmt.Sprint("pod-", next), 1, fmt.Sprintf("cpu=%dm", pods[next].milliCPU), fmt.Sprintf("memory=%dMi", pods[next].mib))
			d.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3))
			c.create(d)
			deployments[next] = d
			waiting[d.Name] = time.Now()
		}
		for name, since := range waiting {
			if len(c.pods(name, sandbox.Running)) > 0 {
				waits = append(waits, (traceSpeed * time.Since(since)).Seconds())
				delete(waiting, name)
			}
		}
		for i, d := range deployments {
			if min(pods[i].leaves, end) <= now {
				c.must(c.Client.Delete(c.t.Context(), d))
				delete(deployments, i)
				delete(waiting, d.Name)
			}
		}
	}
	slices.Sort(waits)
	return waits
}
