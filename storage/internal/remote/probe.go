package remote

import "context"

// Probe keeps what one trial has shown of a server. It is safe for concurrent use.
type Probe struct {
	running chan struct{} // a lock that a context can give up on; it guards verdict
	verdict *error
}

// NewProbe returns a Probe with no verdict yet.
func NewProbe() *Probe { return &Probe{running: make(chan struct{}, 1)} }

// Once returns the verdict of try, which is kept, or its failure to reach one, which is not.
func (p *Probe) Once(ctx context.Context, try func() (verdict, err error)) error {
	select {
	case p.running <- struct{}{}:
		defer func() { <-p.running }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.verdict == nil {
		verdict, err := try()
		if err != nil {
			return err
		}
		p.verdict = &verdict
	}
	return *p.verdict
}
