// Package diag turns what went wrong into text for requesters and for the log. It
// looks into the errors that users' functions return, in linear time.
package diag
