package billing

import "slices"

// FewestToRelease returns the held nodes whose removal leaves the fewest pods without a node, and none that makes no difference.
// It takes them cheapest first. With an error, it returns those that it has already shown to be needed.
func FewestToRelease[Node any](held []Node, unschedulableWithout func([]Node) (int, error)) ([]Node, error) {
	fewest, err := unschedulableWithout(held)
	if err != nil {
		return nil, err
	}
	if now, err := unschedulableWithout(nil); err != nil || fewest >= now {
		return nil, err
	}
	// The most expensive node is the first that may stay.
	for i := len(held) - 1; i >= 0; i-- {
		rest := slices.Delete(slices.Clone(held), i, i+1)
		switch unschedulable, err := unschedulableWithout(rest); {
		case err != nil:
			return held[i+1:], err
		case unschedulable <= fewest:
			held = rest
		}
	}
	return held, nil
}
