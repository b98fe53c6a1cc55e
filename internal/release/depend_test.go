package release

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// program uses both modules.
const program = `package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

const review = ` + "`" + `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
	"uid": "1", "operation": "CREATE", "kind": {"version": "v1", "kind": "Pod"},
	"resource": {"version": "v1", "resource": "pods"}, "object": {"apiVersion": "v1", "kind": "Pod"}}}` + "`" + `

func main() {
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On("/validate", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[corev1.Pod]) error {
		return errors.New("no pods today")
	})
	request, answer := httptest.NewRequest("POST", "/validate", strings.NewReader(review)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	wh.ServeHTTP(answer, request)
	fmt.Println(answer.Body)
	fmt.Println("leader election:", new(controllerruntime.Server).NeedLeaderElection())
}
`

// readmeCommands returns the README's commands that get both modules, and those that lead Go to $GIT_URL.
func readmeCommands(t *testing.T) (get, redirect string) {
	_, section, _ := strings.Cut(checkout(t).read("README.md"), "\n## Depending on it\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 2 {
		t.Fatalf(`the README has %d blocks of commands under "Depending on it", want 2`, len(blocks))
	}
	return blocks[0][1], blocks[1][1]
}

// newUser returns a new module that holds program, and has been led to origin as the README says.
//
// It has a module cache of its own, because the real one would keep a made-up version for
// ever. The real one serves it as a proxy, ahead of the configured proxies.
func newUser(t *testing.T, origin folder) folder {
	source := checkout(t)
	proxies := []string{"file://" + source.must("go env GOMODCACHE") + "/cache/download"}
	proxies = append(proxies, strings.FieldsFunc(source.must("go env GOPROXY"), func(r rune) bool { return r == ',' || r == '|' })...)
	proxies = slices.DeleteFunc(proxies, func(proxy string) bool { return proxy == "direct" })

	user := newFolder(t).with(
		"GOENV="+filepath.Join(t.TempDir(), "env"),
		"GOMODCACHE="+t.TempDir(),
		"GOFLAGS=-modcacherw", // so that the cache can be removed
		"GOPROXY="+strings.Join(proxies, ","),
		"GOSUMDB=off",
		"GOPRIVATE=",
		"GONOPROXY=",
		"GIT_URL=file://"+origin.dir,
	)
	user.write("main.go", program)
	user.write("go.sum", source.read(adapterDir+"/go.sum"))
	user.must("go mod init example.com/user")
	_, redirect := readmeCommands(t)
	user.must(redirect)
	return user
}

// runProgram builds and runs the user's program, from the files that go get has fetched.
func runProgram(user folder) string {
	user.t.Helper()
	user.must("go mod tidy && go list -deps .") // every import is found in the user's own cache
	if text := user.read("go.mod"); strings.Contains(text, "replace") {
		user.t.Errorf("go.mod has a replace:\n%s", text)
	}

	// The build cache knows a package by its folder. So that Kubernetes is not compiled again, the
	// compiler takes the other modules from the real cache, through a copy of go.mod.
	user.must("cp go.mod build.mod && cp go.sum build.sum")
	for _, module := range []string{library, adapter} {
		user.must(`go mod edit -replace "$1=$(go list -m -f '{{.Dir}}' "$1")" build.mod`, module)
	}
	builder := folder{user.t, user.dir, checkout(user.t).env}.with("GOWORK=off")
	return builder.must("go run -modfile build.mod .")
}

func TestANewModuleGetsAReleaseByItsVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	const version = "v1.999.0"
	origin, clone := newRepository(t, unreleased+notes, everything), newFolder(t)
	origin.must("git config receive.denyCurrentBranch updateInstead")
	clone.must(`git clone --quiet "$1" .`, origin.dir)
	_, push, _ := strings.Cut(clone.must(script+" "+version), "\n")
	clone.must(push)

	user := newUser(t, origin)
	user.must("go get " + adapter + "@" + version)
	user.want("go list -m "+library, library+" "+version) // the adapter asks for its own release
	user.must("go get " + library + "@" + version)
	get, _ := readmeCommands(t)
	user.must(get)
	user.want("go list -m -f '{{.Version}}' "+library+" "+adapter, version+"\n"+version)
	if out := runProgram(user); !strings.Contains(out, "no pods today") || !strings.Contains(out, "leader election: false") {
		t.Errorf("the program printed\n%s", out)
	}
}

// Before the first release, @latest is the newest commit.
func TestTheREADMEsCommandsNeedNoTag(t *testing.T) {
	if testing.Short() {
		t.Skip("unpacks many modules")
	}
	if strings.Contains(checkout(t).read("CHANGELOG.md"), "\n## v") {
		t.Skip("there is a tagged release")
	}
	user := newUser(t, newRepository(t, unreleased, everything))
	get, _ := readmeCommands(t)
	user.must(get)
	user.must("go mod tidy && go list -deps .")
}
