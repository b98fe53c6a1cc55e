package controllerruntime_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// newBareManager returns a manager that the Server has not been set up with.
func (o *operator) newBareManager(caches *slowCache) manager.Manager {
	return newManager(manager.Options{
		WebhookServer: o.server,
		NewCache:      func(*rest.Config, cache.Options) (cache.Cache, error) { return caches, nil },
	})
}

func (o *operator) listens() bool { return o.server.StartedChecker()(nil) == nil }

func (o *operator) awaitReason(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the server is unready with "+text, func() bool {
		return strings.Contains(fmt.Sprint(o.server.StartedChecker()(nil)), text)
	})
}

func TestWebhooksThatComeAfterTheStartAreServedAndDrained(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a drain")
	}
	o, caches := newOperator(t), &slowCache{synced: make(chan struct{})}
	close(caches.synced)
	o.server.DrainDelay = 0
	mgr := o.newBareManager(caches)
	stop := start(t, mgr)
	<-mgr.Elected()

	check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(handler[*hub](func(context.Context, string, ...*hub) (admission.Warnings, error) {
		return nil, fmt.Errorf("cache stopped: %t", caches.stopped.Load())
	})).Complete())
	eventually(t, "the server listens", o.listens)
	o.wantAnswer(t, "/convert", convert(hubWith(""), "v2"), `"attempts":1`)

	go stop()
	o.awaitReason(t, "stopping")
	o.wantAnswer(t, validatePath, create(hubWith("")), "cache stopped: false")
}

// The manager holds its lock until its caches have synced, and those may need the conversion.
func TestCompleteDoesNotWaitForTheCaches(t *testing.T) {
	o, caches := newOperator(t), &slowCache{synced: make(chan struct{})}
	mgr := o.newBareManager(caches)
	check(mgr.AddReadyzCheck("webhooks", mgr.GetWebhookServer().StartedChecker()))
	start(t, mgr)
	defer close(caches.synced)
	eventually(t, "the server listens", o.listens)

	completed := make(chan error, 1)
	go func() { completed <- controllerruntime.NewWebhookManagedBy(mgr, &hub{}).Complete() }()
	eventually(t, "Complete returns", func() bool { return len(completed) > 0 })
	check(<-completed)
	o.wantAnswer(t, "/convert", convert(hubWith(""), "v2"), `"attempts":1`)
}

func TestTheServerWaitsUnreadyForItsFiles(t *testing.T) {
	o, logs := newOperator(t), &journal{}
	o.server.Options.CertDir = filepath.Join(t.TempDir(), "later")
	o.server.Options.ClientCAName = "clients.crt"
	inDir := func(name string) string { return filepath.Join(o.server.Options.CertDir, name) }
	start(t, o.newManager(manager.Options{Logger: zap.New(zap.WriteTo(logs))}))
	o.awaitReason(t, "no such file")

	check(os.Mkdir(o.server.Options.CertDir, 0o700))
	check(os.WriteFile(inDir("tls.crt"), nil, 0o600))
	check(os.WriteFile(inDir("tls.key"), nil, 0o600))
	o.awaitReason(t, "PEM")
	o.issue("tls.crt", "tls.key")
	o.awaitReason(t, "ClientCAName")
	if o.isReady() {
		t.Error("the pod is ready without its files")
	}
	check(os.Rename(inDir("ca.crt"), inDir("clients.crt")))
	eventually(t, "the pod is ready", o.isReady)
	if !logs.has("waiting", "set Options.CertDir") {
		t.Errorf("the log does not say what is missing:\n%s", logs)
	}
}

func TestAServerThatWaitsStopsCleanly(t *testing.T) {
	o := newOperator(t)
	o.server.Options.CertName = "never.crt"
	stop := start(t, o.newManager(manager.Options{}))
	o.awaitReason(t, "never.crt")
	stop()
}

func TestRulesAreNotWrittenForWebhooksThatComeLate(t *testing.T) {
	o, caches := newOperator(t), &slowCache{synced: make(chan struct{})}
	close(caches.synced)
	o.server.Secret = &controllerruntime.Secret{Service: "a", Namespace: "a", Validating: "a", WriteRules: true}
	mgr := o.newBareManager(caches)
	start(t, mgr)
	<-mgr.Elected()
	wantError(t, controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(returning(nil)).Complete(), "before the manager starts")
	o.awaitReason(t, "call its SetupWithManager")
}
