package cli_test

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

// A fakeCluster has 100 ConfigMaps, of which every tenth is bad, and a few more.
type fakeCluster struct {
	// expire, if set, answers the first request for a second page.
	expire    string
	forbidden string
	// user is that of the kubeconfig, and token what the cluster then wants.
	user, token string
	// exceptions are the items of the namespace guard.
	exceptions string
}

func (c *fakeCluster) kubeconfig(t *testing.T) string {
	reply := func(w http.ResponseWriter, code int, body string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	}
	var items []string
	for i := range 100 {
		items = append(items, fmt.Sprintf(`{"metadata":{"namespace":"shop","name":"%s-%d"}}`, map[bool]string{true: "bad", false: "good"}[i%10 == 0], i))
	}
	items = append(items, `{"metadata":{"namespace":"free","name":"bad"}}`, `{"metadata":{"namespace":"shop","name":"odd"}}`)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("got %s %s", r.Method, r.URL)
		}
		from, _ := strconv.Atoi(r.FormValue("continue"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		switch path := r.URL.Path; {
		case path == c.forbidden || c.token != "" && r.Header.Get("Authorization") != "Bearer "+c.token:
			reply(w, 403, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":403,"reason":"Forbidden","message":"you may not"}`)
		case path == "/api":
			reply(w, 200, `{"versions":["v1"]}`)
		case path == "/apis":
			reply(w, 200, `{"groups":[{"name":"metrics.k8s.io","versions":[{"groupVersion":"metrics.k8s.io/v1","version":"v1"}]},
				{"name":"example.com","versions":[{"groupVersion":"example.com/v1","version":"v1"}]}]}`)
		case path == "/apis/example.com/v1":
			reply(w, 200, `{"groupVersion":"example.com/v1","resources":[{"name":"readings","kind":"Reading","verbs":["list"]},
				{"name":"octopi","kind":"Octopus","verbs":["create","list"]}]}`)
		case path == "/apis/example.com/v1/readings" || path == "/apis/example.com/v1/octopi":
			reply(w, 200, `{"items":[{"metadata":{"name":"a"}}]}`)
		case path == "/api/v1":
			reply(w, 200, `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true,"verbs":["create","list"]},
				{"name":"secrets","kind":"Secret","namespaced":true,"verbs":["create","list"]}]}`)
		case path == "/api/v1/namespaces":
			reply(w, 200, `{"items":[{"metadata":{"name":"free","labels":{"exempt":"yes"}}}]}`)
		case path == "/api/v1/namespaces/guard/configmaps":
			reply(w, 200, `{"items":[`+c.exceptions+`]}`)
		case path != "/api/v1/configmaps":
			reply(w, 503, `{}`)
		case from > 0 && c.expire != "":
			reply(w, 410, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":410,"reason":"Expired","metadata":`+strings.ReplaceAll(c.expire, "SAME", strconv.Itoa(from))+`}`)
			c.expire = ""
		default:
			to, token := min(from+limit, len(items)), ""
			if to < len(items) {
				token = strconv.Itoa(to)
			}
			reply(w, 200, fmt.Sprintf(`{"metadata":{"continue":%q},"items":[%s]}`, token, strings.Join(items[from:to], ",")))
		}
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	const config = `{clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}],
		users: [{name: a, user: {%s}}], contexts: [{name: a, context: {cluster: a, user: a}}]}`
	if err := os.WriteFile(file, fmt.Appendf(nil, config, server.URL, cmp.Or(c.user, "token: a")), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func (c *fakeCluster) audit(t *testing.T, args ...string) outcome {
	return run("", append([]string{"audit", "--kubeconfig", c.kubeconfig(t), "--context=a"}, args...)...)
}

func TestAuditSeesEachObjectOnceEvenIfItsTokenExpires(t *testing.T) {
	for _, expire := range []string{"", `{}`, `{"continue":"SAME"}`} {
		c := &fakeCluster{expire: expire}
		c.audit(t).want(t, 1, "ConfigMap shop/bad-90: denied\n  names: metadata.name: Forbidden: pick another\n", "dry: true",
			"\nnames: 10 denied, 1 warned\n102 objects: 10 denied, 91 allowed, 1 unmatched; 1 with warnings\n")
		wantEqual(t, c.expire, "")
	}
	(&fakeCluster{}).audit(t, "--as=alice").want(t, 1, "alice [system:authenticated]")
	got := verdicts(t, (&fakeCluster{}).audit(t, "-o", "json").want(t, 1).Stdout)
	wantEqual(t, got[9:], []string{"ConfigMap shop/bad-90 denied", "ConfigMap shop/odd allowed"})
}

func TestAuditEndsWithTwoIfItCannotRead(t *testing.T) {
	(&fakeCluster{forbidden: "/api/v1/configmaps"}).audit(t).want(t, 2, "error: list configmaps: you may not", "0 objects; 1 error")
	(&fakeCluster{forbidden: "/api/v1/namespaces"}).audit(t).want(t, 2, "read the namespaces: you may not")
	(&fakeCluster{forbidden: "/api/v1"}).audit(t).want(t, 2, "error: list v1: you may not")
}

func TestAuditTakesAKubeconfigWithOIDC(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".e30"
	user := "auth-provider: {name: oidc, config: {idp-issuer-url: 'https://127.0.0.1:1', client-id: a, id-token: " + token + "}}"
	(&fakeCluster{user: user, token: token}).audit(t).want(t, 1, "102 objects")
}

func TestAuditLeavesOutWhatCannotBeCreatedAndRunsEveryValidator(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	all := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: webhooks.Any}
	for _, rule := range []string{"first", "second"} {
		webhooks.Validate(wh, webhooks.On("/all", all, admissionv1.Create), webhooks.Named(rule, denying))
	}
	wh.SetPolicy("/raw", webhooks.Policy{Type: webhooks.Validating})
	wh.AddHandler("/raw", schema.GroupKind{Group: "example.com", Kind: "Octopus"}, admissionv1.Create,
		func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, errors.New("no") })
	runWith(wh, "", "audit", "--context=a", "--kubeconfig", new(fakeCluster).kubeconfig(t)).
		want(t, 1, "Octopus a: denied", "/raw: 1 denied\nfirst: 1 denied\nsecond: 1 denied\n1 object: 1 denied\n")
}
