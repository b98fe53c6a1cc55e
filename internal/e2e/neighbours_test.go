package e2e

import (
	"context"
	"regexp"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func TestASecondInstallOfTheSameNameTakesNothing(t *testing.T) {
	first := install(t, standalone.Options{})
	name, leader := first.options.Name, first.start(guarding(first.target))
	first.await(leader)
	before := validating(name).Webhooks

	second := install(t, standalone.Options{Name: name})
	wantError(t, second.refusal(guarding(second.target)), "calls the Service "+name+"/"+name+" of another install")
	wantEqual(t, validating(name).Webhooks, before)
	wantError(t, tryConfigMap(first.target, "bad"), "a bad name")
	patchValidating(name, `[{"op":"remove","path":"/webhooks"}]`)
	eventually(t, "the first install still has its rights", func() bool { return len(validating(name).Webhooks) == 1 })

	// Deleting the second install's objects takes the configurations along. Applying the first brings them back.
	deleteConfigurations(name)
	eventually(t, "the first install counts errors", func() bool {
		return regexp.MustCompile(`hookmux_reconcile_errors_total [1-9]`).MatchString(fetch(leader.ops + "/metrics"))
	})
	check(t, errOf(kubectl(first.printed, "apply", "-f", "-")))
	eventually(t, "the first install is enforced again", enforced(first.target))

	leader.stop()
	check(t, admin.CoreV1().Services(name).Delete(ctx, name, metav1.DeleteOptions{}))
	second.await(second.start(guarding(second.target)))
	eventually(t, "entries whose Service is gone are taken over", enforced(second.target))
}

func TestRunAdoptsTwoMutatingConfigurationsOnTheChartsPort(t *testing.T) {
	own, target := newNamespace(), newNamespace()
	config := manifest.Config{Name: own, Service: registrationv1.ServiceReference{Namespace: own, Name: own, Port: new(int32(9876))}}
	ip := must(admin.CoreV1().Services(own).Create(ctx, must(config.NewService(map[string]string{"a": "b"}, 9876)), metav1.CreateOptions{})).Spec.ClusterIP
	wh, adopt := webhooks.NewWebHook(nil), &cluster.AdoptOptions{}
	for _, label := range []string{"a", "b"} {
		name := own + "-" + label
		config.Name, adopt.MutatingNames = name, append(adopt.MutatingNames, name)
		check(t, cluster.Apply(ctx, admin, must(manifest.Build(labelling(webhooks.NewWebHook(nil), "/"+label, target), config))))
		t.Cleanup(func() { deleteConfigurations(name) })
		labelling(wh, "/"+label, target)
	}
	background(t, func(running context.Context) error {
		return standalone.Run(running, wh, standalone.Options{
			Name: own, Namespace: own, RESTConfig: env.Config, Adopt: adopt, Addr: ip + ":9876", OpsAddr: nextIP() + ":8080", DrainDelay: -1,
		})
	})
	eventually(t, "both are called", func() bool {
		created, err := admin.CoreV1().ConfigMaps(target).Create(ctx, configMap("good"), dryRun)
		return err == nil && len(created.Labels) == 2
	})
}

func TestGeneratedYAMLDoesNotConflictWithAPlatformsSelector(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	refuse(wh, path, "", corev1.SchemeGroupVersion.WithResource("nothings"))
	wh.SetPolicy(path, webhooks.Policy{})
	var text strings.Builder
	check(t, manifest.WriteYAML(&text, must(manifest.Build(wh, manifest.Config{Name: "platform", URL: "https://localhost"})).Objects()...))
	t.Cleanup(func() { deleteConfigurations("platform") })
	for range 2 {
		check(t, errOf(kubectl(text.String(), "apply", "--server-side", "-f", "-")))
		patchValidating("platform", `[{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions","value":[{"key":"control-plane","operator":"DoesNotExist"}]}]`)
	}
}
