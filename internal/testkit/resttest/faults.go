package resttest

import (
	"net/http"
	"net/http/httptest"
	"slices"
)

// Always, as a number of requests, makes a fault last until Heal.
const Always = -1

// Hook answers a request in the server's place. serve does the real work, and
// writes the real reply to the writer that it is given.
type Hook func(w http.ResponseWriter, serve func(http.ResponseWriter))

type fault struct {
	route Route
	left  int
	hook  Hook
}

// Intercept gives the next n requests of a route to hook. Faults apply in the
// order in which they were added.
func (s *Server) Intercept(route Route, n int, hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault{route, n, hook})
}

// Heal removes all faults, and brings back the routes that Lack took.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

func (s *Server) takeFault(route Route) Hook {
	i := slices.IndexFunc(s.faults, func(f *fault) bool { return f.left != 0 && (f.route == route || f.route == AnyRoute) })
	if i < 0 {
		return nil
	}
	s.faults[i].left--
	return s.faults[i].hook
}

// Reply answers the next n requests of a route with this status and body.
func (s *Server) Reply(route Route, n, status int, body string) {
	s.Intercept(route, n, func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	})
}

// Fail answers the next n requests of a route with an error object of this code.
func (s *Server) Fail(route Route, n, code int) {
	s.Intercept(route, n, func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		writeError(w, refuse(code, "", "injected fault"))
	})
}

// Lack makes the server answer as an older one does, which has no such routes.
func (s *Server) Lack(routes ...Route) {
	for _, route := range routes {
		s.Fail(route, Always, http.StatusNotFound)
	}
}

// Throttle answers the next n requests of a route with 429. retryAfter may be empty.
func (s *Server) Throttle(route Route, n int, retryAfter string) {
	s.Intercept(route, n, func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		writeError(w, refuse(http.StatusTooManyRequests, "", "slow down"))
	})
}

// DropReplies carries out the next n requests of a route, and then closes the
// connection without a word.
func (s *Server) DropReplies(route Route, n int) {
	s.Intercept(route, n, func(_ http.ResponseWriter, serve func(http.ResponseWriter)) {
		serve(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	})
}

// FailAfterwards carries out the next n requests of a route, and then answers
// with an error, as a gateway that gave up does.
func (s *Server) FailAfterwards(route Route, n, code int) {
	s.Intercept(route, n, func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
		serve(httptest.NewRecorder())
		writeError(w, refuse(code, "", "injected fault"))
	})
}
