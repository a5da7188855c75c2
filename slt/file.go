package slt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// A fileRun takes one file through its records, and holds their failures against Options.Known.
type fileRun struct {
	options  Options
	database string
	records  []Record
	// wholeFile is the entry that lists the file as a whole, or nil.
	wholeFile *knownEntry
	// deferred has the indexes of the records that runRecords left for runApart.
	deferred []int
	result   Result
}

// RunFile runs a file in a new database of the given name, which must need no quoting.
func RunFile(o Options, path, database string) Result {
	if o.Sleep == nil {
		o.Sleep = time.Sleep
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	f := &fileRun{options: o, database: database, wholeFile: o.Known.findFile(path, o.Views), result: Result{Path: path}}
	if err := f.run(); err != nil {
		f.fail(&Failure{File: path, Reason: err.Error()})
	}
	if f.wholeFile != nil && !f.wholeFile.mayPass && !f.result.FailedAsListed && len(f.result.Failures) == 0 {
		f.fail(&Failure{File: path, Reason: "the file passes, but is listed as a known failure"})
	}
	return f.result
}

func (f *fileRun) run() error {
	records, err := Load(f.result.Path)
	if err != nil {
		return err
	}
	f.records = recordsToRun(records, dialectOf(f.result.Path))
	if err := f.inNewDatabase(f.runRecords); err != nil {
		return err
	}
	for _, index := range f.deferred {
		if err := f.inNewDatabase(func(s *session) { f.runApart(s, index) }); err != nil {
			return err
		}
	}
	return nil
}

// recordsToRun leaves out the records that their conditions exclude, and those from a halt on.
func recordsToRun(records []Record, d dialect) []Record {
	records = slices.DeleteFunc(records, d.skips)
	if halt := slices.IndexFunc(records, func(r Record) bool { return r.Kind == Halt }); halt >= 0 {
		return records[:halt]
	}
	return records
}

// inNewDatabase gives use a session on an empty database, which it drops afterwards.
func (f *fileRun) inNewDatabase(use func(*session)) error {
	options := f.options
	if options.Start != nil {
		url, stop, err := options.Start()
		if err != nil {
			return fmt.Errorf("start a server: %w", err)
		}
		defer stop()
		options.URL = url
	}
	if err := options.execOnce("CREATE DATABASE " + f.database); err != nil {
		return fmt.Errorf("create the database: %w", err)
	}
	s := newSession(options, dialectOf(f.result.Path), f.database)
	use(s)
	s.close()
	if err := options.execOnce("DROP DATABASE " + f.database); err != nil {
		return fmt.Errorf("drop the database: %w", err)
	}
	return nil
}

func (f *fileRun) runRecords(s *session) {
	for index, r := range f.records {
		if f.mustRunApart(r) {
			f.deferred = append(f.deferred, index)
			continue
		}
		failure := f.runAndExcuse(s, r)
		if failure == nil {
			continue
		}
		if f.wholeFile != nil {
			f.endListedFile(failure)
			return
		}
		f.fail(failure)
		if !f.options.KeepGoing || s.unreachable {
			return
		}
	}
}

// mustRunApart reports whether a record is a statement that should fail and is listed. It may well
// succeed, and the rest of the file relies on its having had no effect.
func (f *fileRun) mustRunApart(r Record) bool {
	return r.Kind == MustFail && !isQuery(r.SQL) && f.options.Known.findRecord(r, f.options.Views) != nil
}

// runApart checks one deferred record, in a database that has seen the records before it.
func (f *fileRun) runApart(s *session, index int) {
	replay := func(records []Record) {
		for _, r := range records {
			if !f.mustRunApart(r) {
				s.run(r) // runRecords has judged it.
			}
		}
	}
	replay(f.records[:index])
	if failure := f.runAndExcuse(s, f.records[index]); failure != nil {
		f.fail(failure)
	}
	// On a server that outlives the file, the remaining records drop the users and databases that it made.
	if f.options.Start == nil {
		replay(f.records[index+1:])
	}
}

// runAndExcuse returns nil if a record passes and is not listed, or fails as it is listed.
func (f *fileRun) runAndExcuse(s *session, r Record) *Failure {
	if r.Kind.hasSQL() {
		f.result.Records++
	}
	failure := s.run(r)
	entry := f.options.Known.findRecord(r, f.options.Views)
	if entry == nil {
		return failure
	}
	f.result.Excused++
	switch {
	case failure != nil:
		return f.excuse(entry, strconv.Itoa(r.Line), failure)
	case entry.mayPass:
		return nil
	default:
		return &Failure{File: r.File, Line: r.Line, SQL: r.SQL, Reason: "the record passes, but is listed as a known failure"}
	}
}

// endListedFile takes the first failure of a file that is listed as a whole.
func (f *fileRun) endListedFile(failure *Failure) {
	place := strconv.Itoa(failure.Line)
	if failure.File != f.result.Path {
		included, _ := filepath.Rel(filepath.Dir(f.result.Path), failure.File) // Load joined these two.
		place = included + ":" + place
	}
	if unexcused := f.excuse(f.wholeFile, place, failure); unexcused != nil {
		f.fail(unexcused)
		return
	}
	f.result.FailedAsListed = true
}

// excuse returns nil if an entry has the answer with which a record failed.
func (f *fileRun) excuse(entry *knownEntry, place string, failure *Failure) *Failure {
	if failure.answer == "" {
		return failure
	}
	f.result.Observations = append(f.result.Observations, Observation{entry, knownAnswer{place, failure.answer}})
	listed := entry.answersAt(place)
	if f.options.ExcuseAnyAnswer || slices.Contains(listed, failure.answer) {
		return nil
	}
	unlisted := *failure
	unlisted.Reason = "a known failure, but not with this answer: " + failure.Reason
	unlisted.Expected = listed
	unlisted.Got = []string{failure.answer}
	return &unlisted
}

func (f *fileRun) fail(failure *Failure) { f.result.Failures = append(f.result.Failures, *failure) }
