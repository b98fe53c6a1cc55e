// Package userfile reads users' files as editors and shells save them: plain text,
// and the YAML and JSON manifests that kubectl reads.
//
//   - text.go turns a file into UTF-8 with plain line ends, up to a limit.
//   - manifest.go cuts a manifest into its documents, and parses those in parallel.
//   - json.go finds the objects in JSON, such as the items of a List.
//   - yaml.go parses a YAML document, and a large List one item at a time.
//   - tojson.go writes parsed YAML as the JSON that kubectl would make of it.
package userfile
