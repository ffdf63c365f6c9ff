package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
)

const (
	tokenVariable     = "UPCLOUD_TOKEN"
	tokenFileVariable = "UPCLOUD_TOKEN_FILE" //nolint:gosec // A name, not a credential.
	maxTokenBytes     = 4096
)

// tokenPattern is HTTP's own syntax for a bearer token.
var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9._~+/=-]+$`)

func (r *reader) token() func() secret.Text {
	value := r.get(tokenVariable)
	path := r.get(tokenFileVariable)
	switch {
	case value != "" && path != "":
		r.fail(tokenVariable, "and "+tokenFileVariable+" are both set", "unset one of them")
	case value == "" && path == "" && r.optional:
		return nil
	case value == "" && path == "":
		r.fail(tokenVariable, "is not set", "set it to an UpCloud API token, or set "+tokenFileVariable+" to a file that holds one")
	case path != "":
		file := &tokenFile{path: path}
		if _, err := file.read(); err != nil {
			r.fail(tokenFileVariable, "names a file that "+err.Error(), "point it at a file that holds the API token and nothing else")
		}
		return file.current
	default:
		if err := checkToken(value); err != nil {
			r.fail(tokenVariable, err.Error(), "set it to the API token alone, which starts with ucat_")
		}
	}
	token := secret.New(value)
	return func() secret.Text { return token }
}

func checkToken(token string) error {
	switch {
	case token == "":
		return errors.New("is empty")
	case len(token) > maxTokenBytes:
		return fmt.Errorf("is over %d bytes", maxTokenBytes)
	case !tokenPattern.MatchString(token):
		return errors.New("contains spaces, quotes or other characters that are not valid in a token")
	}
	return nil
}

// tokenFile is read at every use, so that a rotated Secret needs no restart.
type tokenFile struct {
	path string

	mu       sync.Mutex
	lastGood secret.Text
}

// current falls back to the last valid token, because the file may be only partly written when it is read.
func (f *tokenFile) current() secret.Text {
	token, _ := f.read()
	return token
}

func (f *tokenFile) read() (secret.Text, error) {
	text, err := readText(f.path)
	if err == nil {
		err = checkToken(text)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.lastGood = secret.New(text)
	}
	return f.lastGood, err
}

// readText reads UTF-8, or the encoding given by a byte-order mark.
func readText(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return "", unreadable(err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 2*maxTokenBytes))
	if err != nil {
		return "", unreadable(err)
	}
	return strings.TrimSpace(string(text)), nil
}

// unreadable drops the path, in case it is the token itself.
func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read (%w)", err)
}
