package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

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
