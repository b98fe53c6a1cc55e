// Package cli gives a webhook's program its command line:
//
//	guard                        serve, in a cluster
//	guard install --image IMAGE  print the install
//	guard check FILE...          judge manifests, with no cluster
//	guard audit                  judge the objects that a cluster has
//
// Call [Main]. Flags of package flag or pflag become flags of every command. For
// commands of your own, add them to the result of [Command] and call [Execute].
package cli
