// Package spelling finds what a mistyped word was meant to be.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxCompared is longer than any label key, and limits the time spent on a huge value.
const maxCompared = 320

// Nearest returns the candidate with the smallest edit distance, ignoring case.
func Nearest(word string, candidates []string) (best string, edits int) {
	edits = maxCompared + 1
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if d := levenshtein.ComputeDistance(strings.ToLower(word[:min(len(word), maxCompared)]), strings.ToLower(candidate)); d < edits {
			best = candidate
			edits = d
		}
	}
	return best, edits
}

// DidYouMean suggests the nearest candidate, or returns otherwise if none is close.
func DidYouMean(word string, candidates []string, otherwise string) string {
	if best, edits := Nearest(word, candidates); best != "" && edits <= max(2, min(len(word), maxCompared)/2) {
		return fmt.Sprintf("did you mean %s?", best)
	}
	return otherwise
}
