// Guard is a webhook in three releases, which have the same checks on other paths.
//
//	guard serve RELEASE
//	guard install RELEASE
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// releases has the path of each check. On a path that mutates, it sets a label of
// its name. On any other, it denies the ConfigMap of that name.
var releases = map[string]map[string]string{
	"first": {"red": "/red", "blue": "/blue", "team": "/mutate", "tier": "/mutate", "dropped": "/dropped"},
	// Two paths merge under a new name, one is split, one dropped and one added.
	"second": {"red": "/colours", "blue": "/colours", "team": "/mutate", "tier": "/mutate-tier", "added": "/added"},
	// A check moves to other selectors.
	"unsafe": {"red": "/red", "blue": "/narrow", "team": "/mutate", "tier": "/mutate", "dropped": "/dropped"},
}

func webHook(release string) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	pod, _ := os.Hostname()
	for name, path := range releases[release] {
		// An emulated processor on a busy machine may stand still for seconds.
		policy := webhooks.Policy{Timeout: 30 * time.Second, NamespaceSelector: manifest.ExceptNamespaces("guard", "kube-system")}
		if path == "/narrow" {
			policy.NamespaceSelector = manifest.ExceptNamespaces("guard", "kube-system", "default")
		}
		wh.SetPolicy(path, policy)
		route := webhooks.On(path, corev1.SchemeGroupVersion.WithResource("configmaps"), admissionv1.Create)
		if strings.HasPrefix(path, "/mutate") {
			webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
				metav1.SetMetaDataLabel(&r.New.ObjectMeta, name, pod)
				return nil
			})
			continue
		}
		webhooks.Validate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
			if r.Name == name {
				return fmt.Errorf("%s is forbidden", name)
			}
			return nil
		})
	}
	return wh
}

func run(command, release string) error {
	// kube-proxy is emulated too, and withdraws an endpoint late.
	wh, options := webHook(release), standalone.Options{Name: "guard", Namespace: "guard", DrainDelay: 15 * time.Second}
	if command == "serve" {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		return standalone.Run(ctx, wh, options)
	}
	objects, err := standalone.Install(wh, options, standalone.Workload{Image: "hookmux.test/guard:1", Args: []string{"serve", release}})
	if err != nil {
		return err
	}
	return manifest.WriteYAML(os.Stdout, objects...)
}

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
