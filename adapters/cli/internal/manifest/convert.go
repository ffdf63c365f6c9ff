package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// converter turns one syntax tree into the values that kubectl would send, and notes their lines. It expands
// aliases itself, so that it can stop at the limits.
type converter struct {
	set       *Set
	file      string
	firstLine int
	// lastLine is that of the last value that was visited outside an alias.
	lastLine int
}

// place is where in a document a value is.
type place struct {
	depth          int
	aliased        bool
	key, parentKey string
}

func (c *converter) lineOf(node *yaml.Node) int { return c.firstLine + node.Line - 1 }

func (c *converter) convert(node *yaml.Node, where place) (value any, at position, err error) {
	if err := c.visit(node, where); err != nil {
		return nil, at, err
	}
	at.line = c.lineOf(node)
	switch node.Kind {
	case yaml.AliasNode:
		where.depth++
		where.aliased = true
		return c.convert(node.Alias, where)
	case yaml.MappingNode:
		value, at.inner, err = c.mapping(node, where)
	case yaml.SequenceNode:
		value, at.inner, err = c.sequence(node, where)
	default:
		value, err = scalar(node)
	}
	return value, at, err
}

func (c *converter) visit(node *yaml.Node, where place) error {
	used := &c.set.used
	if where.aliased {
		used.repeated++
		used.bytes += len(node.Value)
	} else {
		c.lastLine = c.lineOf(node)
	}
	switch {
	case where.depth > maxDepth:
		return errTooDeep
	case where.aliased && used.repeated > maxRepeated:
		return errTooManyRepeated
	case where.aliased && used.bytes > MaxBytes:
		return errTooLargeExpanded
	case node.Kind == yaml.ScalarNode && isHugeQuantity(where.parentKey, where.key, node.Value):
		return errHugeQuantity
	}
	return nil
}

func (c *converter) sequence(node *yaml.Node, where place) ([]any, []position, error) {
	values := make([]any, len(node.Content))
	positions := make([]position, len(node.Content))
	where.depth++
	for i, item := range node.Content {
		var err error
		values[i], positions[i], err = c.convert(item, where)
		if err != nil {
			return nil, nil, err
		}
	}
	return values, positions, nil
}

func (c *converter) mapping(node *yaml.Node, where place) (map[string]any, []position, error) {
	values := make(map[string]any, len(node.Content)/2)
	positions := make([]position, 0, len(node.Content)/2)
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == "<<" && pair[0].Style == 0 {
			merged = append(merged, pair[1])
			continue
		}
		key, err := c.key(pair[0], where)
		if err != nil {
			return nil, nil, err
		}
		if _, repeated := values[key]; repeated && !where.aliased {
			c.warnOfRepeatedKey(pair[0])
		}
		value, at, err := c.convert(pair[1], place{depth: where.depth + 1, aliased: where.aliased, key: key, parentKey: where.key})
		if err != nil {
			return nil, nil, err
		}
		values[key] = value
		positions = append(positions, position{key: key, line: c.lineOf(pair[0]), inner: at.inner})
	}
	return values, positions, c.merge(values, merged, where)
}

func (c *converter) key(node *yaml.Node, where place) (string, error) {
	key, _, err := c.convert(node, place{depth: where.depth + 1, aliased: where.aliased})
	switch key := key.(type) {
	case string:
		return key, err
	case bool, int64, float64:
		return fmt.Sprint(key), err
	default:
		return "", cmp.Or(err, errors.New("a key is not text; a Helm template must be rendered first"))
	}
}

// merge adds the entries of YAML's merge keys that the mapping lacks.
func (c *converter) merge(into map[string]any, sources []*yaml.Node, where place) error {
	where.depth++
	for _, source := range sources {
		value, _, err := c.convert(source, where)
		if err != nil {
			return err
		}
		list, isList := value.([]any)
		if !isList {
			list = []any{value}
		}
		for _, item := range list {
			entries, isMapping := item.(map[string]any)
			if !isMapping {
				return errors.New("the value of << is not a mapping")
			}
			for key, value := range entries {
				if _, isSet := into[key]; !isSet {
					into[key] = value
				}
			}
		}
	}
	return nil
}

func (c *converter) warnOfRepeatedKey(key *yaml.Node) {
	c.set.used.warnings++
	if c.set.used.warnings <= maxWarnings {
		c.set.Problems = append(c.set.Problems, Problem{
			File: c.file, Line: c.lineOf(key), Severity: Warning, Field: key.Value,
			Message: "the key is given twice, and only the last is used", Fix: "remove one, or put --- between two documents",
		})
	}
}

// oldBooleans are text in YAML 1.2, but not in YAML 1.1, which kubectl reads.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// scalar returns one of the types of unstructured content: nil, bool, int64, float64 or string.
func scalar(node *yaml.Node) (any, error) {
	if truth, isBoolean := oldBooleans[node.Value]; isBoolean && node.Style == 0 {
		return truth, nil
	}
	switch node.ShortTag() {
	case "!!null":
		return nil, nil //nolint:nilnil // It is the value null.
	case "!!bool":
		return strings.EqualFold(node.Value, "true"), nil
	case "!!int", "!!float":
		return number(node.Value)
	default:
		return node.Value, nil
	}
}

func number(text string) (any, error) {
	text = strings.ReplaceAll(text, "_", "")
	if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		return whole, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%.40s is not a number that Kubernetes accepts", text)
	case value == math.Trunc(value) && math.Abs(value) < math.MaxInt64:
		return int64(value), nil
	}
	return value, nil
}
