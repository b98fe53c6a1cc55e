package cli

import (
	"context"
	"runtime/debug"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli/internal/report"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/parallel"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

type audit struct {
	flags     clusterFlags
	namespace string
	as        requester
	output    report.Options

	client  rest.Interface
	cluster *simulate.Cluster
	report  *report.Report
}

func auditCommand(wh *webhooks.WebHook) *cobra.Command {
	a := &audit{}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show the objects of a cluster that the validators would not let be created",
		Long: "Lists every resource that a validator covers, and sends each object to the validators\n" +
			"as a dry-run CREATE. They see it as it is stored, with what the scheduler and others have added.\n" +
			"The command only reads.\n\n" + report.AboutExitStatus,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.run(cmd, wh) },
	}
	a.flags.addTo(cmd, "kubectl's")
	cmd.Flags().StringVarP(&a.namespace, "namespace", "n", "",
		"only the objects in this namespace (default: the whole cluster)")
	a.as.addTo(cmd)
	a.output.AddFlags(cmd)
	return cmd
}

func (a *audit) run(cmd *cobra.Command, wh *webhooks.WebHook) error {
	var err error
	a.report, err = report.Open(cmd, wh, a.output)
	if err != nil {
		return err
	}
	config, err := a.flags.load()
	if err != nil {
		return err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	ctx := withConfig(cmd.Context(), config)
	a.client, err = rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return err
	}
	served, err := discover(config)
	if err != nil {
		return err
	}
	namespaces, err := a.namespaces(ctx)
	if apierrors.IsNotFound(err) || err != nil && selectsByLabels(wh) {
		return errors.Wrap(err, "read the namespaces")
	}
	if err != nil {
		cmd.PrintErrln("note: going on without the labels of the namespaces:", report.Inert(err.Error(), ""))
	}
	mapper := restmapper.NewDiscoveryRESTMapper(served.groups)
	options := simulate.Options{Namespaces: namespaces, Mapper: mapper, ReportAll: true}
	clionly.Of(&options).Lookups = a.lookUps(ctx, mapper)
	a.cluster, err = simulate.New(wh, options)
	if err != nil {
		return err
	}
	noteIgnoredExceptions(ctx, wh, a.cluster, a.report)
	return a.judgeCluster(ctx, served)
}

// lookUps answers from the cluster, until ctx ends. A list that fails makes each look-up in it fail.
func (a *audit) lookUps(ctx context.Context, mapper meta.RESTMapper) *snapshot.Snapshot {
	list := func(_ context.Context, r schema.GroupVersionResource, namespace string, add func([]byte) error) error {
		kind, err := mapper.KindFor(r)
		if err != nil {
			return err
		}
		return listing{client: a.client, resource: r, kind: kind.Kind, namespace: namespace}.eachItem(ctx, add)
	}
	return &snapshot.Snapshot{List: list}
}

// selectsByLabels reports whether a validator's selector needs more of a namespace than its name.
func selectsByLabels(wh *webhooks.WebHook) bool {
	for _, p := range wh.Paths() {
		selector, err := metav1.LabelSelectorAsSelector(p.Policy.NamespaceSelector)
		if err != nil || p.Policy.Type != webhooks.Validating {
			continue // the simulation reports a selector that is not valid
		}
		if registration.NeedsLabels(selector) {
			return true
		}
	}
	return false
}

func (a *audit) namespaces(ctx context.Context) (all []corev1.Namespace, err error) {
	add := func(item []byte) error {
		var namespace corev1.Namespace
		if err := codec.Unmarshal(item, &namespace); err != nil {
			return err
		}
		namespace.ManagedFields = nil
		all = append(all, namespace)
		return nil
	}
	if a.namespace == "" {
		resource := corev1.SchemeGroupVersion.WithResource("namespaces")
		err = listing{client: a.client, resource: resource, kind: "Namespace"}.eachItem(ctx, add)
		return all, err
	}
	item, err := get(ctx, a.client.Get().AbsPath("api/v1").Resource("namespaces").Name(a.namespace))
	if err == nil {
		err = add(item)
	}
	return all, err
}

func (a *audit) judgeCluster(ctx context.Context, served catalog) error {
	// Only a page or two are alive at a time, so collecting less often costs little memory.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	targets, problems := served.targetsOf(a.cluster.Configurations().Validating.Webhooks)
	for _, problem := range problems {
		a.report.AddProblem(problem)
	}
	for _, t := range targets {
		if !t.namespaced && a.namespace != "" {
			continue
		}
		err := a.judgeResource(ctx, t)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			a.report.AddProblem(errors.Wrapf(err, "list %s", t.resource.GroupResource()))
		}
	}
	return a.report.Close()
}

func (a *audit) judgeResource(ctx context.Context, t target) error {
	seen := map[types.NamespacedName]bool{} // a list may have to start again
	objects := listing{client: a.client, resource: t.resource, kind: t.kind, namespace: a.namespace}
	return objects.eachPage(ctx, func(items []jsontext.Value) error {
		records := parallel.Map(items, func(item jsontext.Value) *report.Record { return a.judge(ctx, t, item) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, r := range records {
			if r == nil {
				continue
			}
			if key := (types.NamespacedName{Namespace: r.Namespace, Name: r.Name}); !seen[key] {
				seen[key] = true
				a.report.Add(r)
			}
		}
		a.report.Progress(t.resource.GroupResource().String())
		return nil
	})
}

// judge returns nil for an object that the audit leaves out.
func (a *audit) judge(ctx context.Context, t target, item []byte) *report.Record {
	subject := report.Subject{APIVersion: t.resource.GroupVersion().String(), Kind: t.kind}
	subject.ReadMetadata(item)
	if isOldReplicaSet(t, subject, item) {
		return nil
	}
	request := simulate.Request{Object: item, User: a.as.user(), DryRun: true, Resource: t.resource, Stored: true}
	clionly.Of(&request).Paths = t.paths
	result, err := a.cluster.Send(ctx, request)
	return a.report.Record(subject, result, err)
}

// isOldReplicaSet finds one that a Deployment keeps for a rollback, and that runs no Pod.
func isOldReplicaSet(t target, subject report.Subject, item []byte) bool {
	isReplicaSet := t.resource.GroupResource() == schema.GroupResource{Group: "apps", Resource: "replicasets"}
	if !isReplicaSet || subject.Controller == nil || subject.Controller.Kind != "Deployment" {
		return false
	}
	type count struct {
		Replicas int `json:"replicas"`
	}
	var set struct {
		Spec   count `json:"spec"`
		Status count `json:"status"`
	}
	return codec.Unmarshal(item, &set) == nil && set.Spec.Replicas == 0 && set.Status.Replicas == 0
}
