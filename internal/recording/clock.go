package recording

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mflq/mflq/internal/fault"
)

const (
	// jitter is the share of a step by which an interval may be off and still be a transition.
	// It covers times that are rounded to a third of a step.
	jitter = 0.34
	// The times contradict dt if those intervals' mean is off by over maxRateError, or if they are under minRegular of all.
	maxRateError, minRegular = 0.02, 0.25
	// The usual interval is that of the first surveySteps, or of the first surveyBytes.
	surveySteps, surveyBytes = 1000, 1 << 24
)

// unitSeconds holds the units that times may have.
var unitSeconds = map[string]float64{"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}

var (
	// timeHeader matches time, t, "Time (s)" and timestamp_us, for example.
	timeHeader = regexp.MustCompile(`^(time|t|timestamp|datetime|date|seconds)(` + unitSuffix.String() + `|$)`)
	unitSuffix = regexp.MustCompile(`[ _]*[ _(\[/](s|sec|ms|us|µs|ns)[)\]]?$`)
	// indexHeader matches what pandas writes above its index, and calls that once it has read it back.
	indexHeader = regexp.MustCompile(`^(|index|unnamed: 0)$`)
)

// A clockKind is what tells a recording's steps apart.
type clockKind uint8

const (
	byOrder clockKind = iota // a step ends where its first agent comes round again
	byStep
	byIndex // a table's row numbers, which skip the rows that were dropped
	byTime
)

// A clock numbers a recording's steps.
type clock struct {
	kind   clockKind
	column int
	unit   float64 // of the column's numbers, in seconds
	// period is the time of a step, and usual is what the first rows show of it.
	period, usual float64

	started bool
	step    int64
	at      float64 // the column's value at that step
	tally
}

// A tally sums up the intervals between steps.
type tally struct {
	count, regular int
	sum            float64 // of the regular ones
}

// add reports whether an interval is a period.
func (t *tally) add(interval, period float64) bool {
	t.count++
	if !(math.Abs(interval-period) < jitter*period) {
		return false
	}
	t.regular, t.sum = t.regular+1, t.sum+interval
	return true
}

func (t *tally) mean() float64 { return t.sum / float64(t.regular) }

// findClock chooses among the columns that are left: a named one, or else step, a time, or an index.
func (r *Reader) findClock(names Columns) (err error) {
	c := &r.clock
	switch {
	case names.Step != "" && names.Time != "":
		return fault.Input("both a step column and a time column are named; name only one")
	case names.Time != "":
		c.kind = byTime
		c.column, err = r.named(names.Time)
	default:
		c.kind = byStep
		c.column, err = r.optional(names.Step, Step)
	}
	if c.column < 0 {
		c.kind, c.column = byTime, slices.Index(r.unclaimed, Time)
	}
	if c.column < 0 {
		c.column = slices.IndexFunc(r.unclaimed, timeHeader.MatchString)
	}
	if c.column < 0 {
		c.kind = byOrder
		// Beside agents, an index counts rows and not steps.
		for i := 0; r.agent < 0 && indexHeader.MatchString(r.unclaimed[i]); i++ {
			c.kind, c.column = byIndex, i
		}
	}
	unit := names.TimeUnit
	if c.kind == byTime && unit == "" {
		if suffix := unitSuffix.FindStringSubmatch(strings.ToLower(r.header[c.column])); suffix != nil {
			unit = suffix[1]
		}
	}
	c.unit = unitSeconds[cmp.Or(unit, "s")]
	switch {
	case err != nil:
		return err
	case c.unit == 0:
		return fault.Input("the unit of time is %.40q, but must be s, ms, us or ns", unit)
	case unit != "" && c.kind != byTime:
		return r.errorf("a unit of time is given, but no column of times is in use; name it (--time)")
	}
	return nil
}

// survey reads the first rows, to tell what an index holds and how far apart times usually are.
func (r *Reader) survey() error {
	c := &r.clock
	var times []float64
	var first string
	whole := true
	for (c.kind == byIndex || c.kind == byTime) && len(times) < surveySteps && r.source.read < surveyBytes {
		var at float64
		var err error
		r.row, err = r.next()
		if err == nil {
			at, err = r.readClock()
		}
		if errors.Is(err, io.EOF) || errors.Is(err, fault.ErrInput) {
			break // the pass that follows reports it
		} else if err != nil {
			return err
		}
		first = cmp.Or(first, r.cell(r.agent))
		if r.cell(r.agent) == first {
			_, err = strconv.Atoi(r.cell(c.column))
			times, whole = append(times, at), whole && err == nil
		}
	}
	r.row, times = nil, slices.Compact(times)
	if len(times) > 1 {
		intervals := make([]float64, len(times)-1)
		for i := range intervals {
			intervals[i] = times[i+1] - times[i]
		}
		slices.Sort(intervals)
		c.usual = intervals[(len(intervals)-1)/2]
		var near tally
		for _, interval := range intervals {
			near.add(interval, c.usual)
		}
		if near.regular > 0 {
			c.usual = near.mean()
		}
	}
	c.period = cmp.Or(r.sizes.Dt, c.usual)
	switch {
	case c.usual < 0:
		return fault.Input("%s: %s falls from row to row; sort the rows with the earliest first", r.name, r.title(c.column))
	case c.kind == byIndex && len(times) < 2:
		c.kind = byOrder
	case c.kind == byIndex && whole:
		c.period = 1
	case c.kind == byIndex:
		c.kind = byTime
	}
	return nil
}

// dateLayouts are those of ISO 8601. Each takes fractions of a second too.
var dateLayouts = []string{"2006-01-02T15:04:05", time.RFC3339, time.DateOnly, time.TimeOnly}

// readClock returns the current row's step or index, or its time in seconds.
func (r *Reader) readClock() (float64, error) {
	c := &r.clock
	if c.kind == byOrder {
		return 0, nil
	}
	at, err := r.number(r.row, c.column)
	switch {
	case c.kind == byStep && err == nil && (at != math.Trunc(at) || math.Abs(at) > 1<<53):
		return 0, r.errorf("%s is %q, but must be a whole number that rises by 1 from one step to the next", r.title(c.column), r.cell(c.column))
	case c.kind == byStep || err == nil:
		return at * c.unit, err
	}
	text := strings.Replace(strings.TrimPrefix(r.cell(c.column), "0 days "), " ", "T", 1)
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return float64(date.Unix()) + float64(date.Nanosecond())/1e9, nil
		}
	}
	if strings.Count(text, "/")+strings.Count(text, ":") > 0 {
		err = r.errorf("%s is %.40q; write times as numbers, or as 2030-12-31 23:59:59.5", r.title(c.column), r.cell(c.column))
	}
	return 0, err
}

// continues reports whether a row belongs to the current step. Another says that its agent is not that step's first.
func (c *clock) continues(at float64, another bool) bool {
	switch c.kind {
	case byStep:
		return at == c.at
	case byTime:
		// Each agent may have been read a little later than the one before.
		return at == c.at || another && math.Abs(at-c.at) < c.period/2
	default:
		return another
	}
}

// startStep moves the clock on to the current row. Without a step column, it skips a number at each gap.
func (r *Reader) startStep(at float64) error {
	c := &r.clock
	switch {
	case c.kind == byStep && c.started && at < c.at:
		return r.errorf("step %d comes after step %d; sort the rows by step, and number a later run on from the one before, leaving a gap", int64(at), c.step)
	case c.kind == byStep:
		c.step = int64(at)
	case !c.started:
	case at < c.at && r.agent >= 0:
		// A file that is sorted by agent would pass for runs of one agent each.
		return r.errorf("%s falls to %s; sort the rows by time, and put a later run's times after the one before", r.title(c.column), r.cell(c.column))
	case c.kind == byOrder || c.add(at-c.at, c.period):
		c.step++
	default:
		c.step += 2
	}
	c.started, c.at = true, at
	return nil
}

// checkRate refuses times that contradict dt, once all have been read.
func (r *Reader) checkRate() error {
	c := &r.clock
	if c.kind != byTime || r.sizes.Dt == 0 || c.count == 0 {
		return nil
	}
	found := c.usual
	if float64(c.regular) >= minRegular*float64(c.count) {
		found = c.mean()
	} else if math.Abs(found/c.period-1) < jitter {
		return fault.Input("%s: only %d of the %d intervals of %s are the game's dt of %.4g s; record at an even rate", r.name, c.regular, c.count, r.title(c.column), c.period)
	}
	// Jitter cancels in a sum of intervals, but for that of its ends.
	if math.Abs(found/c.period-1) <= maxRateError+jitter/float64(c.count) {
		return nil
	}
	return fault.Input("%s: %s has steps of %.4g s, but the game's dt is %.4g s; change dt, give the times' unit (--time-unit), or drop that column if each row is one step", r.name, r.title(c.column), found, c.period)
}
