// Package benchmarks measures bills, waits and evictions in the simulator, with real durations. Each figure has a threshold.
// Without the flag -measure, only the short ones run.
package benchmarks
