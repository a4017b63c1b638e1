// Package backupplan decides when a cluster is backed up, which backups are kept, and what to say of them. It does no I/O.
package backupplan

import (
	"errors"
	"hash/fnv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// maxSpread is the most by which a backup starts after its time.
const maxSpread = 5 * time.Minute

// Schedule is one cluster's times.
type Schedule struct {
	times cron.Schedule
	// lag is this cluster's share of the spread, in thousandths.
	lag int64
}

// ParseSchedule reads a cron expression. Clusters with the same one get different times by their keys.
func ParseSchedule(expression, key string) (Schedule, error) {
	times, err := cron.ParseStandard("TZ=UTC " + strings.TrimSpace(expression))
	if err != nil {
		return Schedule{}, err
	}
	// A leap day comes within the five years that the library searches from here.
	if times.Next(time.Unix(0, 0)).IsZero() {
		return Schedule{}, errors.New("no such day ever comes")
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(key))
	return Schedule{times: times, lag: int64(hash.Sum32() % 1000)}, nil
}

// After returns the first time after last at which a backup is due. However many have been missed, one makes up for all.
func (s Schedule) After(last time.Time) time.Time {
	for slot := s.times.Next(last.Add(-maxSpread)); !slot.IsZero(); {
		following := s.times.Next(slot)
		spread := max(0, min(maxSpread, following.Sub(slot)/2))
		// The status has whole seconds.
		if due := slot.Add(spread * time.Duration(s.lag) / 1000).Truncate(time.Second); due.After(last) {
			return due
		}
		slot = following
	}
	return last.AddDate(1, 0, 0)
}
