package core_test

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
)

// Each line of the file names a declaration of core's, the file of ours that follows it, and its hash.
func TestWhatWeCopyFromCoreHasNotChanged(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output()
	require.NoError(t, err)

	for _, line := range linesOf(t, "testdata/copied.txt") {
		var theirs, name, ours, hash string
		_, err := fmt.Sscan(line, &theirs, &name, &ours, &hash)
		require.NoError(t, err, line)
		require.FileExists(t, ours)

		path := filepath.Join(strings.TrimSpace(string(module)), "pkg/controllers", theirs)
		if actual := hashOf(t, path, name); actual != hash {
			t.Errorf("%s has changed in core's %s. Make %s follow it, and then record the hash %s", name, theirs, ours, actual)
		}
	}
}

// A new controller may need a swap, above all one that is given core's provisioner, queue or ClusterCost.
func TestCoresListOfControllersHasNotChanged(t *testing.T) {
	env := coretest.New(t)
	op := offlineOperator(env)
	settings := options.FromContext(env.Context)
	settings.FeatureGates.NodeOverlay = true
	settings.FeatureGates.PodDeletionCostManagement = true
	settings.IgnoreDRARequests = false

	var built []string
	for _, each := range controllers.NewControllers(
		op.Context, op.Manager, env.Clock, env.Client, env.Recorder, env.Provider, env.Provider, env.Cluster, nil, nil,
	) {
		built = append(built, typeName(each))
	}

	assert.Equal(t, linesOf(t, "testdata/controllers.txt"), built)
}

func typeName(value any) string {
	typ := reflect.TypeOf(value).Elem()
	name, _, _ := strings.Cut(typ.Name(), "[")
	return strings.TrimPrefix(typ.PkgPath(), "sigs.k8s.io/karpenter/pkg/controllers/") + "." + name
}

func linesOf(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

// hashOf leaves out comments and layout.
func hashOf(t *testing.T, path, name string) string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		if nameOf(node) == name {
			hash := sha256.New()
			require.NoError(t, format.Node(hash, token.NewFileSet(), node))
			return fmt.Sprintf("%.6x", hash.Sum(nil))
		}
	}
	return "(it is gone)"
}

// nameOf is "Type.Method" for a method.
func nameOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.TypeSpec:
		return node.Name.Name
	case *ast.ValueSpec:
		return node.Names[0].Name
	case *ast.FuncDecl:
		if node.Recv == nil {
			return node.Name.Name
		}
		return strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*") + "." + node.Name.Name
	}
	return ""
}
