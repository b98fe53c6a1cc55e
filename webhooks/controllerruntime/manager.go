package controllerruntime

import (
	"context"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// SetupWithManager has the manager, whose WebhookServer is s, drain s before it stops
// anything else, and take its logs. [Builder.Complete] calls it too, and further calls do nothing.
//
// Before the manager starts, it also adds [Server.StartedChecker] as the readiness check
// "hookmux". That cannot know of webhooks that are yet to come, so an operator that
// registers some after the start needs a check of its own, which waits for the last one.
func (s *Server) SetupWithManager(mgr manager.Manager) error {
	s.prepare()
	if mgr.GetWebhookServer() != webhook.Server(s) { // this call has the manager start s
		return errors.New("set up the webhook server: the manager has another; " +
			"make this one its Options.WebhookServer")
	}
	s.setupOnce.Do(func() { s.setupErr = s.setUp(mgr) })
	return s.setupErr
}

func (s *Server) setUp(mgr manager.Manager) error {
	if s.telemetryErr != nil {
		return s.telemetryErr
	}
	s.telemetry.logTo(mgr.GetLogger())
	inTime := s.join(mgr)
	if !inTime && s.Secret != nil && s.Secret.WriteRules {
		// The rules would be written for the first webhooks alone.
		return errors.New("set up the webhook server: with Secret.WriteRules, " +
			"register the webhooks before the manager starts")
	}
	s.mgr.Store(&mgr)
	return nil
}

// join adds the readiness check and the drainer, and reports whether the manager had yet to start.
//
// A manager that is starting makes both calls wait for its caches, and those may be waiting
// for the conversion that the caller is about to register. So join stops waiting once s has started.
func (s *Server) join(mgr manager.Manager) (inTime bool) {
	tookCheck := make(chan bool, 1)
	go func() {
		tooLate := mgr.AddReadyzCheck("hookmux", s.StartedChecker())
		_ = mgr.Add(drainer{s}) // only a manager that is stopping refuses, and that stops s too
		tookCheck <- tooLate == nil
	}()
	select {
	case inTime = <-tookCheck:
		return inTime
	case <-s.started:
		return false
	}
}

// A drainer is among the Runnables that the manager stops first, and holds the rest
// up while the Server drains. By itself the manager would stop the caches first, and
// handlers would judge by stale objects.
type drainer struct{ server *Server }

func (drainer) NeedLeaderElection() bool { return false }

func (d drainer) Start(ctx context.Context) error {
	<-ctx.Done()
	if r := d.server.run.Load(); r != nil {
		r.stop()
		<-r.stopped
	}
	return nil
}
