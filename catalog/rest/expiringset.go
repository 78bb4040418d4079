package rest

import (
	"maps"
	"sync"
	"time"
)

const maxSetMembers = 4096

// expiringSet is a set whose members expire. It may forget them early, so it only
// holds what saves requests. The zero value is empty.
type expiringSet struct {
	mu      sync.Mutex
	members map[string]*setMember
}

type setMember struct {
	until time.Time
	uses  int
}

func (s *expiringSet) add(key string, life time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if len(s.members) >= maxSetMembers {
		maps.DeleteFunc(s.members, func(_ string, old *setMember) bool { return now.After(old.until) })
	}
	if s.members == nil || len(s.members) >= maxSetMembers {
		s.members = map[string]*setMember{}
	}
	s.members[key] = &setMember{until: now.Add(life)}
}

func (s *expiringSet) has(key string) bool { return s.count(key, 0) >= 0 }

// count adds to a member's uses and returns them, or returns -1 if it is absent.
func (s *expiringSet) count(key string, uses int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.members[key]
	if found == nil || !time.Now().Before(found.until) {
		return -1
	}
	found.uses += uses
	return found.uses
}
