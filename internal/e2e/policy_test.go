package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/examples/policy/rules"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A workloadKind has a %s for its Pod template, and says where that is.
type workloadKind struct{ kind, apiVersion, spec, root string }

const selects = `"selector":{"matchLabels":{"app":"a"}},"template":{%s}`

var workloadKinds = []workloadKind{
	{"Pod", "v1", "", ""},
	{"ReplicationController", "v1", `"selector":{"app":"a"},"template":{%s}`, "spec.template."},
	{"Deployment", "apps/v1", selects, "spec.template."},
	{"ReplicaSet", "apps/v1", selects, "spec.template."},
	{"StatefulSet", "apps/v1", selects, "spec.template."},
	{"DaemonSet", "apps/v1", selects, "spec.template."},
	{"Job", "batch/v1", `"suspend":true,"template":{%s}`, "spec.template."},
	{"CronJob", "batch/v1", `"schedule":"@daily","jobTemplate":{"spec":{"template":{%s}}}`, "spec.jobTemplate.spec.template."},
}

func (k workloadKind) manifest(name, owner, image, more string) string {
	if strings.HasSuffix(k.kind, "Job") {
		more += `"restartPolicy":"Never",`
	}
	labels := fmt.Sprintf(`"labels":{"app":"a","owner":%q}`, owner)
	spec := fmt.Sprintf(`"spec":{%s"containers":[{"name":"app","image":%q,"resources":{"requests":{"cpu":"1"}}}]}`, more, image)
	if k.root != "" {
		spec = `"spec":{` + fmt.Sprintf(k.spec, `"metadata":{`+labels+`},`+spec) + `}`
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,%s},%s}`, k.apiVersion, k.kind, name, labels, spec)
}

// annotating returns a patch that changes the template, and nothing that a rule minds.
func (k workloadKind) annotating(value string) string {
	var patch any = map[string]string{"a": value}
	path := strings.Split(k.root+"metadata.annotations", ".")
	for i := range path {
		patch = map[string]any{path[len(path)-1-i]: patch}
	}
	return string(must(json.Marshal(patch)))
}

// startPolicy returns the webhook of examples/policy, with its caches full.
func startPolicy(t *testing.T, stage string) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	rules.Register(wh, rules.Stages[stage])
	cache, _ := startCache(t, wh, env.Config)
	eventually(t, "the caches are full", func() bool { return cache.Ready(nil) == nil })
	return wh
}

func TestAPolicyGoesThroughItsThreeStages(t *testing.T) {
	pinned := "app@sha256:" + strings.Repeat("a", 64)
	namespace := newNamespace()
	check(t, errOf(kubectl("", "label", "namespace", namespace, "owner=shop")))
	must(admin.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "edit"}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "edit"},
		Subjects: []rbacv1.Subject{{Kind: "Group", Name: "system:authenticated"}},
	}, metav1.CreateOptions{}))
	check(t, errOf(kubectl("", "create", "role", "edit", "-n", namespace, "--verb=*", "--resource=pods,deployments")))

	// want runs kubectl, and checks whether it succeeds and what it prints.
	want := func(t *testing.T, ok bool, texts []string, stdin string, args ...string) {
		t.Helper()
		out, err := kubectl(stdin, append([]string{"-n", namespace}, args...)...)
		if (err == nil) != ok || texts == nil && strings.Contains(out, "Warning") {
			t.Errorf("%s: want success to be %v, got %s", args, ok, out)
		}
		for _, text := range texts {
			if !strings.Contains(out, text) {
				t.Errorf("%s: want %q in %s", args, text, out)
			}
		}
	}
	create := []string{"create", "--validate=false", "--dry-run=server", "-f", "-"}
	var old []string
	for _, k := range workloadKinds {
		old = append(old, k.manifest("old", "nobody", "app:1", ""))
	}
	want(t, true, nil, strings.Join(old, "\n"), "create", "--validate=false", "-f", "-")

	var live atomic.Pointer[webhooks.WebHook]
	enter := func(stage string) { live.Store(startPolicy(t, stage)) }
	enter("enforce")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { live.Load().ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	configuration := must(manifest.Build(live.Load(), manifest.Config{Name: namespace, URL: server.URL, CABundle: caOf(server)})).Validating
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].NamespaceSelector = only(namespace)
	}
	api := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	must(api.Create(ctx, &configuration, metav1.CreateOptions{}))
	t.Cleanup(func() { check(t, api.Delete(ctx, namespace, metav1.DeleteOptions{})) })
	eventually(t, "the configuration takes effect", func() bool {
		return says(errOf(kubectl(workloadKinds[0].manifest("probe", "", "a", ""), append([]string{"-n", namespace}, create...)...)), "pinned-images")
	})

	for _, stage := range []string{"warn", "new", "enforce"} {
		enter(stage)
		newPasses, oldPasses := stage == "warn", stage != "enforce"
		// findings are the lines for a violator, as warnings or as one denial.
		findings := func(k workloadKind, name string, passes bool) []string {
			image, owner := k.root+"spec.containers[0].image: ", k.root+"metadata.labels[owner]: "
			if subject := "Warning: " + k.kind + " " + namespace + "/" + name; passes {
				return []string{subject + ": pinned-images: " + image, subject + ": owner: " + owner}
			}
			return []string{"* " + image + "pinned-images: ", "* " + owner + "owner: "}
		}
		for _, k := range workloadKinds {
			t.Run(stage+"/"+k.kind, func(t *testing.T) {
				want(t, true, nil, k.manifest("good", "shop", pinned, ""), create...)
				want(t, newPasses, findings(k, "bad", newPasses), k.manifest("bad", "nobody", "app:1", ""), create...)
				want(t, oldPasses, findings(k, "old", oldPasses), "", "patch", k.kind, "old", "--dry-run=server", "--type=merge", "-p", k.annotating(stage))
				if k.kind != "Job" { // its images are immutable
					want(t, newPasses, []string{`"app:2": pin it`}, "", "set", "image", k.kind+"/old", "app=app:2", "--dry-run=server")
				}
				if k.kind != "Pod" { // its labels are the template's
					want(t, true, nil, "", "label", k.kind, "old", "stage="+stage, "--overwrite")
				}
			})
		}
		t.Run(stage+"/the rest", func(t *testing.T) {
			pod, deployment := workloadKinds[0], workloadKinds[2]
			want(t, oldPasses, findings(pod, "old", oldPasses), "", "label", "pod", "old", "a=b", "--dry-run=server")
			want(t, oldPasses, findings(pod, "old", oldPasses), "", "patch", "pod", "old", "--subresource=resize", "--dry-run=server",
				"-p", `{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"2"}}}]}}`)
			want(t, newPasses, []string{`.image: `, `"busybox-` + stage + `": pin it`}, "", "debug", "old", "--profile=general", "--image=busybox-"+stage)
			want(t, newPasses, []string{"spec.template.spec.serviceAccountName", "fixed-account", "immutable"}, "", "set", "serviceaccount", "deployment/old", "other", "--dry-run=server")

			onHost := deployment.manifest("host", "shop", pinned, `"hostNetwork":true,`)
			want(t, newPasses, []string{"host-network", "needs an exception"}, onHost, create...)
			want(t, oldPasses, findings(pod, "replaced", oldPasses), pod.manifest("replaced", "nobody", "app:1", ""),
				append(create, "--as=system:serviceaccount:kube-system:replicaset-controller")...)
		})
	}

	want(t, true, nil, "", "patch", "deployment", "old", "-p", `{"spec":{"replicas":0}}`)
	want(t, true, nil, "", "scale", "statefulset", "old", "--replicas=0")
	want(t, true, nil, strings.Join(old, "\n"), "delete", "--wait=false", "-f", "-")
}
