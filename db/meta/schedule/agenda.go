package schedule

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
)

// An agenda lists the jobs that may need the leader's attention, so that a turn of its loop costs nothing for the rest.
//
// A job joins when it or one of its inputs changes in the head state, when the clock reaches its WakeAt, or
// when something happens to its run. It leaves once the scheduler has found it idle.
type agenda struct {
	host term.Host
	// seen is the last head state whose changes have been taken in.
	seen *state.State
	// busy is sorted.
	busy []catalog.ID
	// alarms has the idle jobs that follow the clock, the soonest first. alarmOf has the same by job.
	alarms  []alarm
	alarmOf map[catalog.ID]alarm
}

type alarm struct {
	at  state.Epoch
	job catalog.ID
}

func (a alarm) compare(b alarm) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.job, b.job))
}

func newAgenda(host term.Host) *agenda { return &agenda{host: host, alarmOf: map[catalog.ID]alarm{}} }

// jobs returns the jobs on the agenda as they are in the head state, sorted by id.
func (a *agenda) jobs() []*state.Job {
	head := a.host.Head()
	if head != a.seen {
		a.takeIn(head)
	}
	jobs := make([]*state.Job, 0, len(a.busy))
	a.busy = slices.DeleteFunc(a.busy, func(id catalog.ID) bool {
		job := head.Job(id)
		if job != nil {
			jobs = append(jobs, job)
		}
		return job == nil
	})
	return jobs
}

func (a *agenda) takeIn(head *state.State) {
	for _, job := range head.ChangedSince(a.seen) {
		a.add(job.ID)
		if !a.offersChanges(job) {
			continue
		}
		for _, dependant := range head.Dependants(job.ID) {
			a.add(dependant.ID)
		}
	}
	for len(a.alarms) > 0 && a.alarms[0].at <= head.Epoch {
		a.add(a.alarms[0].job)
	}
	a.seen = head
}

// offersChanges reports whether a job may have given its dependants new work. Only a commit does.
func (a *agenda) offersChanges(job *state.Job) bool {
	if a.seen == nil {
		return false // all jobs are on the agenda
	}
	before := a.seen.Job(job.ID)
	return before == nil || before.Checkpoint != job.Checkpoint || before.Log != job.Log
}

// add puts a job on the agenda.
func (a *agenda) add(id catalog.ID) {
	if i, listed := slices.BinarySearch(a.busy, id); !listed {
		a.busy = slices.Insert(a.busy, i, id)
	}
	if set, ok := a.alarmOf[id]; ok {
		i, _ := slices.BinarySearchFunc(a.alarms, set, alarm.compare)
		a.alarms = slices.Delete(a.alarms, i, i+1)
		delete(a.alarmOf, id)
	}
}

// addAll follows a change that may bear on any job.
func (a *agenda) addAll() { a.seen = nil }

// remove takes an idle job off the agenda, until the epoch wakeAt unless that is 0.
func (a *agenda) remove(id catalog.ID, wakeAt state.Epoch) {
	if i, listed := slices.BinarySearch(a.busy, id); listed {
		a.busy = slices.Delete(a.busy, i, i+1)
	}
	if wakeAt != 0 {
		set := alarm{at: wakeAt, job: id}
		i, _ := slices.BinarySearchFunc(a.alarms, set, alarm.compare)
		a.alarms = slices.Insert(a.alarms, i, set)
		a.alarmOf[id] = set
	}
}

// nextAlarm returns when the first idle job is to be woken, or 0.
func (a *agenda) nextAlarm() state.Epoch {
	if len(a.alarms) == 0 {
		return 0
	}
	return a.alarms[0].at
}
