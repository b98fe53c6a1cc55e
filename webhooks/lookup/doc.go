// Package lookup gives a rule the other objects that it reads.
//
// A rule declares what it reads once, with [For]. All else follows from that:
//
//   - standalone.Install grants the rights, and standalone.Run keeps a [Cache].
//   - A controller with its own server starts a [Cache] itself.
//   - Package simulate, and the commands check and audit, answer from a [Snapshot].
//
// A cache lags behind the cluster, so two requests at once can both pass a rule
// that wants a value to be unique.
//
// In the source, objects.go has the declaration and table.go the decoded objects.
// cache.go starts a watch for each table, and watch.go lists, watches and tries again.
// snapshot.go fills a table from a list, with no cluster.
// health.go says when a table that follows a cluster may be read.
package lookup
