package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

const stdinName = "stdin"

// Set is what was read.
type Set struct {
	Documents []Document
	// Problems is what could not be parsed. The other documents are still read.
	Problems []Problem

	used usage
}

// Read reads files, the YAML and JSON files under directories, and "-" for stdin.
func Read(paths []string, stdin io.Reader) (*Set, error) {
	set := &Set{}
	for _, path := range paths {
		var err error
		if path == "-" {
			err = set.Add(stdinName, stdin)
		} else {
			err = set.addPath(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (s *Set) addPath(root string) error {
	switch info, err := os.Stat(root); {
	case err != nil:
		return fmt.Errorf("%w; name a file, a directory, or - for standard input", err)
	case !info.IsDir():
		return s.addFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != "." && isHidden(entry.Name()); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && isLinkToDirectory(filepath.Join(root, path), entry):
			s.Problems = append(s.Problems, Problem{
				File: filepath.Join(root, path), Line: 1, Severity: Warning, Message: "it is a link to a directory, which is not followed", Fix: "name it as an argument too",
			})
			return nil
		case hidden || entry.IsDir() || !isManifest(entry.Name()):
			return nil
		}
		return s.addFile(filepath.Join(root, path))
	})
}

func isLinkToDirectory(path string, entry fs.DirEntry) bool {
	target, err := os.Stat(path)
	return entry.Type() == fs.ModeSymlink && err == nil && target.IsDir()
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) || slices.Contains(kustomizationNames, name)
}

func (s *Set) addFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return err
	}
	return errors.Join(s.Add(path, file), file.Close())
}

// Add reads one more file.
func (s *Set) Add(name string, file io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(file, int64(MaxBytes-s.used.bytes+1)))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	parts, err := s.admit(raw)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	earlier := len(s.Documents)
	for _, part := range parts {
		s.parse(name, part)
	}
	if len(s.Documents) > maxDocuments {
		return fmt.Errorf("%s: %w", name, errTooManyDocuments)
	}
	for _, doc := range s.Documents[earlier:] {
		if isKustomization(doc) {
			err = cmp.Or(err, checkKustomization(doc))
		}
	}
	s.Documents = append(s.Documents[:earlier], slices.DeleteFunc(s.Documents[earlier:], isKustomization)...)
	return err
}

// admit splits a file into its documents, unless it passes a limit that can be checked without parsing.
func (s *Set) admit(raw []byte) ([]part, error) {
	s.used.bytes += len(raw)
	if s.used.bytes > MaxBytes {
		return nil, errTooLarge
	}
	text := decode(raw)
	s.used.entries += countEntries(text)
	if s.used.entries > maxEntries {
		return nil, errTooManyEntries
	}
	parts := split(text)
	s.used.documents += len(parts)
	if s.used.documents > maxDocuments {
		return nil, errTooManyDocuments
	}
	return parts, nil
}

// decode returns UTF-8 with LF newlines. A byte that is not valid UTF-8, as in a Latin-1 comment, becomes U+FFFD.
func decode(raw []byte) []byte {
	fallback := unicode.UTF8.NewDecoder()
	// A manifest starts with an ASCII character, so a zero byte identifies UTF-16 that has no byte-order mark.
	if zero := bytes.IndexByte(raw[:min(2, len(raw))], 0); zero >= 0 {
		fallback = unicode.UTF16(unicode.Endianness(zero == 1), unicode.IgnoreBOM).NewDecoder()
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(fallback), raw) // These decoders replace what they cannot read.
	// Files that were joined with cat have a mark at the start of each.
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(bytes.ToValidUTF8(text, []byte("\ufffd")))))
}

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomization(doc Document) bool {
	return slices.Contains(kustomizationNames, filepath.Base(doc.File)) || doc.GroupVersionKind().Group == "kustomize.config.k8s.io"
}

// checkKustomization accepts only one that lists everything in its directory and changes nothing, because those files are read as they are.
func checkKustomization(doc Document) error {
	dir := filepath.Dir(doc.File)
	listed, _, _ := unstructured.NestedStringSlice(doc.Object, "resources")
	for i := range listed {
		listed[i] = filepath.Clean(listed[i])
	}
	slices.Sort(listed)
	changesObjects := !sets.New("apiVersion", "kind", "metadata", "resources").IsSuperset(sets.KeySet(doc.Object))
	if !changesObjects && (doc.File == stdinName || slices.Equal(listed, manifestsIn(dir))) {
		return nil
	}
	return fmt.Errorf("%s is a kustomization, so the files alone are not what would be applied; run `kustomize build` or `kubectl kustomize` on the overlay that you deploy, and pipe that in with -", doc.File)
}

// manifestsIn returns the sorted names of a directory's manifests and subdirectories.
func manifestsIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // A directory that cannot be read matches no list.
	for _, entry := range entries {
		if name := entry.Name(); !isHidden(name) && !slices.Contains(kustomizationNames, name) && (entry.IsDir() || isManifest(name)) {
			names = append(names, name)
		}
	}
	return names
}
