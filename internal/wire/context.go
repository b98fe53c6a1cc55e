package wire

import (
	"context"
	"sync"
	"time"
)

// A Context is what context.WithDeadline returns, but starts its timer only once
// it is used. Most handlers never use it.
type Context struct {
	parent   context.Context
	deadline time.Time // zero: none

	mu      sync.Mutex
	started context.Context
	cancel  context.CancelFunc
	closed  bool
}

// NewContext returns a Context that must be closed.
func NewContext(parent context.Context, deadline time.Time) *Context {
	return &Context{parent: parent, deadline: deadline}
}

// Close cancels c.
func (c *Context) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.cancel != nil {
		c.cancel()
	}
}

func (c *Context) start() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started == nil {
		if c.deadline.IsZero() {
			c.started, c.cancel = context.WithCancel(c.parent)
		} else {
			c.started, c.cancel = context.WithDeadline(c.parent, c.deadline)
		}
		if c.closed {
			c.cancel()
		}
	}
	return c.started
}

// Deadline implements context.Context.
func (c *Context) Deadline() (time.Time, bool) {
	if deadline, ok := c.parent.Deadline(); c.deadline.IsZero() || ok && deadline.Before(c.deadline) {
		return deadline, ok
	}
	return c.deadline, true
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.start().Done() }

// Err implements context.Context.
func (c *Context) Err() error { return c.start().Err() }

// Value implements context.Context.
func (c *Context) Value(key any) any { return c.start().Value(key) }
