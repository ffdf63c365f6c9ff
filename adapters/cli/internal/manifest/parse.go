package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// part is the text of one document.
type part struct {
	text      []byte
	firstLine int
	isJSON    bool
}

var (
	separator = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	// helm and kubectl print these lines in their output.
	ignoredLine = regexp.MustCompile(`^(%YAML |Pulled: |Digest: sha256:)`)
)

// split cuts at YAML's separators, or between the values of a stream of JSON.
func split(text []byte) []part {
	if parts := splitJSON(text); parts != nil {
		return parts
	}
	parts := []part{{firstLine: 1}}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if separator.Match(line) {
			parts = append(parts, part{firstLine: number})
			line = line[3:]
		} else if ignoredLine.Match(line) {
			line = []byte("\n")
		}
		last := &parts[len(parts)-1]
		last.text = append(last.text, line...)
		if len(parts) > maxDocuments {
			break
		}
	}
	for i := range parts {
		parts[i].isJSON = json.Valid(parts[i].text)
	}
	return parts
}

func splitJSON(text []byte) (parts []part) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	lines := lineCounter{text: text}
	for len(parts) <= maxDocuments {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		parts = append(parts, part{text: value, firstLine: lines.at(int(decoder.InputOffset()) - len(value)), isJSON: true})
	}
	return parts
}

// lineCounter gives the lines of offsets that never decrease.
type lineCounter struct {
	text              []byte
	counted, newlines int
}

func (c *lineCounter) at(offset int) int {
	c.newlines += bytes.Count(c.text[c.counted:offset], []byte("\n"))
	c.counted = offset
	return c.newlines + 1
}

// parse reads one document. A mistake in it becomes one of the Set's problems.
func (s *Set) parse(file string, p part) {
	root, err := syntaxTree(p)
	if err != nil {
		s.Problems = append(s.Problems, malformed(file, p, err))
		return
	}
	if root == nil {
		return
	}
	c := converter{set: s, file: file, firstLine: p.firstLine}
	value, at, err := c.convert(root, place{})
	if err != nil {
		s.Problems = append(s.Problems, Problem{File: file, Line: c.lastLine, Severity: Error, Message: err.Error(), Fix: "correct or simplify the document"})
		return
	}
	s.keep(Document{File: file, at: at}, value)
}

// syntaxTree returns nil for an empty document. JSON has escapes that YAML lacks, and so its own parser.
func syntaxTree(p part) (*yaml.Node, error) {
	if p.isJSON {
		return parseJSON(p.text)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(p.text, &root); err != nil || len(root.Content) == 0 {
		return nil, err
	}
	return root.Content[0], nil
}

func (s *Set) keep(doc Document, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		doc.Object = value
		s.Documents = append(s.Documents, doc.items()...)
	case []any:
		doc.Object = map[string]any{"kind": "List", "items": value}
		doc.at = position{line: doc.at.line, inner: []position{{key: "items", inner: doc.at.inner}}}
		s.Documents = append(s.Documents, doc.items()...)
	default:
		s.Problems = append(s.Problems, doc.Problem(Error, "", "this is plain text, not a manifest", "pass YAML or JSON"))
	}
}

func malformed(file string, p part, err error) Problem {
	line := 1
	message := err.Error()
	if failure, ok := errors.AsType[*yaml.LoadError](err); ok {
		message = failure.Message
		line = max(1, failure.Mark.Line)
		// The scanner notices an open quote, or a key with no colon, only at a later line.
		if failure.Stage == yaml.ScannerStage && (strings.Contains(failure.ContextMsg, "quoted scalar") || strings.Contains(failure.ContextMsg, "simple key")) {
			line = max(1, failure.ContextMark.Line)
		}
	}
	lastLine := 1 + bytes.Count(bytes.TrimRight(p.text, " \n"), []byte("\n"))
	return Problem{
		File: file, Line: p.firstLine + min(line, lastLine) - 1, Severity: Error, Message: fmt.Sprintf("not valid YAML or JSON: %.200s", message),
		Fix: "check the indentation, quotes and brackets at this line; a Helm template must be rendered first",
	}
}

// jsonParser builds the same tree from JSON as the YAML parser would.
type jsonParser struct {
	decoder *json.Decoder
	lines   lineCounter
}

func parseJSON(text []byte) (*yaml.Node, error) {
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(text)), lines: lineCounter{text: text}}
	p.decoder.UseNumber()
	return p.node()
}

func (p *jsonParser) node() (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.lines.at(int(p.decoder.InputOffset()))}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, p.readContent(node)
	case string:
		node.Tag = "!!str"
		node.Style = yaml.DoubleQuotedStyle
		node.Value = token
	case json.Number:
		node.Tag = "!!float"
		node.Value = token.String()
	case bool:
		node.Tag = "!!bool"
		node.Value = strconv.FormatBool(token)
	default:
		node.Tag = "!!null"
	}
	return node, nil
}

func (p *jsonParser) readContent(parent *yaml.Node) error {
	for p.decoder.More() {
		inner, err := p.node()
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, inner)
	}
	_, err := p.decoder.Token()
	return err
}
