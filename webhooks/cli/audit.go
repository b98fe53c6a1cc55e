package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/parallel"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

type audit struct {
	flags     clusterFlags
	namespace string
	as        requester
	report    report

	client rest.Interface
}

func auditCommand(wh *webhooks.WebHook) *cobra.Command {
	a := &audit{}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show the objects of a cluster that the validators would not let be created",
		Long:  "Lists every resource that a validator covers, and sends each object to the validators as a dry-run CREATE.\nIt only reads.\n\n" + aboutExitStatus,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.run(cmd, wh) },
	}
	a.flags.addTo(cmd, "kubectl's")
	cmd.Flags().StringVarP(&a.namespace, "namespace", "n", "", "only the objects in this namespace (default: the whole cluster)")
	a.as.addTo(cmd)
	a.report.addFlag(cmd)
	return cmd
}

func (a *audit) run(cmd *cobra.Command, wh *webhooks.WebHook) error {
	if err := a.report.open(cmd, wh); err != nil {
		return err
	}
	config, err := a.flags.load()
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	ctx := withConfig(cmd.Context(), config)
	finder, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	if a.client, err = rest.UnversionedRESTClientFor(dynamic.ConfigFor(config)); err != nil {
		return err
	}
	groups, lists, err := finder.ServerGroupsAndResources()
	unavailable, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return errors.Wrap(err, "ask the cluster for its resources")
	}
	options := simulate.Options{Discovered: lists}
	if options.Namespaces, err = a.namespaces(ctx); err != nil {
		if apierrors.IsNotFound(err) || selectsByLabels(wh) {
			return errors.Wrap(err, "read the namespaces")
		}
		cmd.PrintErrln("note: going on without the labels of the namespaces:", inert(err.Error(), ""))
	}
	cluster, err := simulate.New(wh, options)
	if err != nil {
		return err
	}
	targets, problems := targetsOf(cluster.ValidatingRules(), groups, lists, unavailable)
	for _, problem := range problems {
		a.report.add(record{problem: problem})
	}
	for _, t := range targets {
		if !t.namespaced && a.namespace != "" {
			continue
		}
		if err := a.judgeAll(ctx, cluster, t); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.report.add(record{problem: errors.Wrapf(err, "list %s", t.resource.GroupResource())})
		}
	}
	if a.report.objects+a.report.problems == 0 {
		return errors.New("found no objects that a validator covers")
	}
	return a.report.close()
}

// selectsByLabels reports whether a selector needs more of a namespace than its name.
func selectsByLabels(wh *webhooks.WebHook) bool {
	return slices.ContainsFunc(wh.Paths(), func(p webhooks.PathInfo) bool {
		_, usesLabels := splitSelector(p.Policy)
		return usesLabels && p.Policy.Type == webhooks.Validating
	})
}

func (a *audit) namespaces(ctx context.Context) (all []corev1.Namespace, err error) {
	add := func(items ...jsontext.Value) (err error) {
		for _, item := range items {
			var n corev1.Namespace
			err = cmp.Or(err, json.Unmarshal(item, &n))
			n.ManagedFields = nil
			all = append(all, n)
		}
		return err
	}
	if a.namespace == "" {
		err = list(ctx, a.client, corev1.SchemeGroupVersion.WithResource("namespaces"), "", add)
		return all, err
	}
	item, err := get(ctx, a.client.Get().AbsPath("api/v1").Resource("namespaces").Name(a.namespace))
	if err == nil {
		err = add(item)
	}
	return all, err
}

func (a *audit) judgeAll(ctx context.Context, cluster *simulate.Cluster, t target) error {
	// The items of a built-in kind's list do not say what they are.
	head := fmt.Appendf(nil, `{"apiVersion":%s,"kind":%s,`, codec.AppendString(nil, t.resource.GroupVersion().String()), codec.AppendString(nil, t.kind))
	judge := func(item jsontext.Value) record {
		object := slices.Concat(head, item[1:])
		result, err := cluster.Send(ctx, simulate.Request{Object: object, User: a.as.user(), DryRun: true, Resource: t.resource, Paths: t.paths})
		if err == nil {
			return a.report.recordOf(result.Sent, result, nil)
		}
		var u unstructured.Unstructured
		_ = u.UnmarshalJSON(object) // for its name
		return a.report.recordOf(&u, nil, err)
	}
	seen := map[[2]string]bool{} // a list may have to start again
	return list(ctx, a.client, t.resource, a.namespace, func(items ...jsontext.Value) error {
		records := parallel.Map(items, judge)
		for _, r := range records {
			if key := [2]string{r.Namespace, r.Name}; !seen[key] && ctx.Err() == nil {
				seen[key] = true
				a.report.add(r)
			}
		}
		a.report.progress(t.resource.GroupResource().String())
		return ctx.Err()
	})
}
