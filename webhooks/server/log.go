package server

import (
	"net"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// errorLog takes what net/http logs.
type errorLog struct {
	logger   logrus.FieldLogger
	throttle diag.Throttle
}

// clientLeft recognises TCP probes, and connections that the API server opened but did not need,
// which a stopping server may close in mid-handshake.
func clientLeft(text string) bool {
	return strings.HasSuffix(text, "EOF") ||
		strings.HasSuffix(text, "connection reset by peer") ||
		strings.HasSuffix(text, "i/o timeout") ||
		strings.HasSuffix(text, net.ErrClosed.Error())
}

func (l *errorLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	entry := diag.Logger(l.logger).WithField("error", text)
	if clientLeft(text) {
		entry.Debug("a client left without a request")
	} else if skipped, ok := l.throttle.Allow(); ok {
		diag.WithSkipped(entry, skipped).Warn("a connection failed")
	}
	return len(line), nil
}
