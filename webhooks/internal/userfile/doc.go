// Package userfile reads users' files as editors and shells save them: plain text,
// and the YAML and JSON manifests that kubectl reads.
package userfile
