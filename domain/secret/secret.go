// Package secret carries text that must not reach a log, event or span.
package secret

// Text prints and marshals as a placeholder. Only Reveal gives its content.
// The zero value is empty.
type Text struct {
	// A pointer, because fmt prints unexported fields without calling their methods.
	content *string
}

const placeholder = "[redacted]"

// New wraps content.
func New(content string) Text { return Text{content: &content} }

// Reveal returns the content, for the one place that has to send it.
func (t Text) Reveal() string {
	if t.content == nil {
		return ""
	}
	return *t.content
}

func (Text) String() string { return placeholder }

// MarshalText keeps the content out of JSON and YAML.
func (Text) MarshalText() ([]byte, error) { return []byte(placeholder), nil }
