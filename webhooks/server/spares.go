package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// spares holds the connections that have carried no request yet.
//
// When the API server dials for a review, and another connection comes free first, it keeps
// the new one as a spare. To the API server a spare is an idle connection. To net/http it is a
// request whose header is late: during Shutdown it would leave a young spare open, and drop the
// review that then comes.
type spares struct {
	accepted sync.Map // from a *tls.Conn to a time.Time
}

// track is an [http.Server.ConnState] hook.
func (s *spares) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.accepted.Store(conn, time.Now())
		return
	}
	_, wasSpare := s.accepted.LoadAndDelete(conn)
	if !wasSpare || state != http.StateActive {
		return
	}
	// net/http counts ReadTimeout from the handshake, so a spare may have none left
	// for its first body. HTTP/2 times each stream, and not the connection.
	if conn.(*tls.Conn).ConnectionState().NegotiatedProtocol != "h2" {
		_ = conn.SetReadDeadline(time.Now().Add(readTimeout)) // on a closed connection, the read fails too
	}
}

// closeOlder closes the spares that have waited for age or longer.
func (s *spares) closeOlder(age time.Duration) {
	for conn, since := range s.accepted.Range {
		if time.Since(since.(time.Time)) >= age {
			_ = conn.(*tls.Conn).NetConn().Close() // closing the TLS layer could wait for the client
		}
	}
}
