// Package wire reads the API server's requests within bounds of time and memory,
// and writes the answers, for admission and conversion alike.
// [Intake] says how large requests take turns.
package wire
