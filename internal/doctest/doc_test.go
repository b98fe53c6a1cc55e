// Package doctest checks the README and the docs.
package doctest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	// Only the docs use these, and go.mod has to provide for them.
	_ "go.opentelemetry.io/otel"
	_ "k8s.io/client-go/tools/clientcmd"
)

const (
	root    = "../.."
	library = "github.com/hookmux/hookmux/webhooks"
)

// imports are what a fragment may use without saying so.
var imports = []string{
	"context", "errors", "io", "log", "log/slog", "net/http", "os", "strings", "testing", "time",
	"admissionv1 k8s.io/api/admission/v1", "admissionregistrationv1 k8s.io/api/admissionregistration/v1",
	"appsv1 k8s.io/api/apps/v1", "corev1 k8s.io/api/core/v1", "metav1 k8s.io/apimachinery/pkg/apis/meta/v1",
	"k8s.io/apimachinery/pkg/runtime", "k8s.io/apimachinery/pkg/runtime/schema", "k8s.io/apimachinery/pkg/util/validation/field",
	"k8s.io/client-go/kubernetes", "k8s.io/client-go/tools/clientcmd", "golang.org/x/sync/errgroup",
	"github.com/sirupsen/logrus", "logrusslog github.com/sirupsen/logrus/hooks/slog",
	"github.com/prometheus/client_golang/prometheus", "go.opentelemetry.io/otel",
	library, library + "/cluster", library + "/conversion", library + "/manifest", library + "/metrics",
	library + "/server", library + "/standalone", library + "/tracing", library + "/webhooktest", library + "/workload",
	library + "/cli", library + "/lookup", "networkingv1 k8s.io/api/networking/v1", "k8s.io/client-go/rest", library + "/simulate",
	library + "/certs", library + "/exceptions",
}

// surroundings declares what a fragment may take as given.
const surroundings = `
type Widget struct{}

var (
	t          *testing.T
	ctx        context.Context
	mux        *http.ServeMux
	wh         *webhooks.WebHook
	converter  *conversion.Handler
	reconciler *cluster.Reconciler
	client     kubernetes.Interface
	config     manifest.Config
	ca         []byte
)

func _() error {
%s
	return nil
}
`

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	texts := map[string]string{}
	for _, name := range append(names, root+"/README.md", root+"/CHANGELOG.md") {
		texts[name] = read(t, name)
	}
	return texts
}

func program(code string) string {
	if strings.HasPrefix(code, "package ") {
		return code
	}
	body, head := fmt.Sprintf(surroundings, code), "package fragment\n"
	for _, spec := range imports {
		words := strings.Fields(spec)
		if name := path.Base(words[0]); regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(body) {
			head += fmt.Sprintf("import %s %q\n", name, words[len(words)-1])
		}
	}
	return head + body
}

// Each block becomes a package of this module, in an overlay that is never on its disk.
func TestTheGoCodeCompiles(t *testing.T) {
	skipIfShort(t)
	dir, overlay, args := t.TempDir(), map[string]string{}, []string{"build", "-overlay"}
	args = append(args, filepath.Join(dir, "overlay.json"))
	for name, text := range pages(t) {
		for i, b := range block.FindAllStringSubmatch(text, -1) {
			if b[2] != "go" || strings.HasSuffix(b[1], "_test.go") { // the tutorial's own test runs that file
				continue
			}
			id := fmt.Sprint(strings.TrimSuffix(filepath.Base(name), ".md"), "-", i+1)
			overlay[id+"/block.go"], args = filepath.Join(dir, id+".go"), append(args, "./"+id)
			if err := os.WriteFile(overlay[id+"/block.go"], []byte(program(b[3])), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": overlay})
	if err == nil {
		err = os.WriteFile(args[2], text, 0o600)
	}
	if err != nil || len(overlay) < 10 {
		t.Fatalf("found %d blocks (error: %v)", len(overlay), err)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
