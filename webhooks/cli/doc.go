// Package cli gives a webhook's program its command line:
//
//	guard                        serve, in a cluster
//	guard install --image IMAGE  print the install
//	guard check FILE...          judge manifests, with no cluster
//	guard audit                  judge the objects that a cluster has
//
// Call [Main]. Flags of package flag or pflag become flags of every command. If one of yours
// is -n or -o, it keeps that letter, and this package's flag is then only --namespace or --output.
//
// For cobra flags or commands of your own, use [Command] and [Execute]:
//
//	options, pods := standalone.Options{Name: "guard"}, standalone.Workload{}
//	root := cli.Command(wh, &options, &pods)
//	root.PersistentFlags().Int32Var(&pods.Replicas, "replicas", 2, "how many pods to install")
//	os.Exit(cli.Execute(root))
//
// A handler reads other objects through package lookup. For any other call to the cluster, such
// as an access review, build a client from [RESTConfig].
//
// # Input and reports
//
// check and audit run every validator, whatever a path's ReportAll says, and report a rule that
// could not run also when another denies. Only a mutator that denies, or fails under failurePolicy
// Fail, stops the review. A failure inside a WarnOnly rule is a warning.
//
// A line of -o json has apiVersion, kind, namespace, name and outcome. Where they apply, it also has
// file, line, controller, violations, warnings, failures, excepted, operation, paths and diff. A violation's
// line is that of its field, or of the nearest parent that the manifest has.
//
// check reads a folder once, also if a link leads to it. To leave that folder out, exclude the link too.
//
// Colour and the progress line appear only on a terminal, and NO_COLOR turns the colour off.
//
// # What is unchanged
//
// A manifest is unchanged if --with has an equal one. If --with has several for the object, and they
// differ, the input has to have them all, in the same order.
//
// Against an object from a cluster, a manifest has to equal the annotation last-applied-configuration,
// and the object has to have its values still: otherwise kubectl sends an update. If --with has an object
// both from a cluster and as a manifest, an update is applied to the cluster's.
//
// Without --with, two manifests of one object are judged separately, unless the object is a Namespace.
package cli
