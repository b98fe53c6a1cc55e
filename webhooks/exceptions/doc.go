// Package exceptions lets whoever runs a cluster excuse some objects from a rule, or switch a
// rule off, with no release. The program calls this once:
//
//	exceptions.Enable(wh, "guard")
//
// From then on, a ConfigMap in that namespace whose name begins with "except-" is an exception:
//
//	kubectl -n guard create configmap except-shop --from-literal=rules=pinned-images \
//	  --from-literal=namespaces=shop --from-literal=until=2h --from-literal=reason="ticket 7"
//
// # Keys
//
//   - rules: names of [webhooks.Named] rules. Each runs as under [webhooks.WarnOnly], and a mutator's edits are dropped.
//   - paths: paths whose handlers are not called at all. Middleware still runs.
//   - namespaces: where the objects are. "*" alone also covers those that have no namespace.
//     A Namespace counts as inside itself.
//   - names: the objects. A name also covers those that are generated from it, by metadata.generateName or
//     by Kubernetes' controllers: "web" covers the Pod web-5d9f8-x2b4k, and not the Deployment web-admin.
//     A Pod goes by its name alone, so the Pods of a Job or a DaemonSet called web-2 are covered too.
//   - until: the end. A date such as 2031-05-17 lasts through that day in UTC. A time is in RFC 3339.
//     A duration such as 90m or 48h counts from the ConfigMap's creation, also after an edit.
//   - reason: the requester sees its first 256 bytes.
//
// namespaces, until, reason, and rules or paths are required. Lists are split at commas and white
// space. In rules, paths and namespaces, "*" stands for any text.
//
// # In doubt, the rules are enforced
//
// An exception with an unknown, missing, empty or unreadable key excuses nothing, and is logged
// once. While the ConfigMaps cannot be read there are no exceptions, and no review fails for that.
// The name of a rule, a path or a namespace that does not exist is no fault: it matches nothing.
//
// # Each use is recorded
//
// An exception is used when it keeps handlers from being called, or when its rule denies, fails or edits.
// A use is a warning, a log line, an entry of [webhooks.Result.Excepted], and the audit
// annotation "exception.<rule>", or "exception" for a path.
package exceptions
