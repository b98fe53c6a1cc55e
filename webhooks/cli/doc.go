// Package cli gives a webhook's program its command line:
//
//	guard                        serve, in a cluster
//	guard install --image IMAGE  print the install
//	guard check FILE...          judge manifests, with no cluster
//	guard audit                  judge the objects that a cluster has
//
// Call [Main]. Flags of package flag or pflag become flags of every command. For
// commands of your own, add them to the result of [Command] and call [Execute].
//
// # Files
//
//   - cli.go has the root command, and flags.go the flags that several commands share.
//   - serve.go has serve and install.
//   - check.go has check. input.go reads its files.
//   - audit.go has audit. targets.go picks the resources, and list.go fetches them.
//   - internal/report prints what check and audit find, in each format of -o.
package cli
