package recording

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mflq/mflq/internal/fault"
)

// Columns has the fields of train.Columns, which documents them.
type Columns struct {
	States, Inputs, AdversaryInputs []string
	Step, Time, Agent               string
	TimeUnit                        string
}

// A vector is a run of columns that a game calls for.
type vector struct {
	stem     string
	count    int
	of       string   // what the game has so many of
	named    []string // by the caller
	own      []string // the game's names
	required bool
	columns  *[]int
}

func (r *Reader) vectors(names Columns) []vector {
	s := r.sizes
	w := vector{Adversary, s.Adversary, "inputs of player 2", names.AdversaryInputs, nil, s.States == 0, &r.w}
	if s.States == 0 {
		return []vector{w}
	}
	x := vector{State, s.States, "states", names.States, s.StateNames, true, &r.x}
	if s.Inputs == 0 {
		return []vector{x}
	}
	if s.Sensors > 0 {
		x = vector{Sensor, s.Sensors, "sensors", names.States, nil, true, &r.x}
	}
	u := vector{Input, s.Inputs, "inputs of player 1", names.Inputs, s.InputNames, true, &r.u}
	return []vector{x, u, w, {Mean, s.States, "states", nil, nil, false, &r.mean}}
}

func countAmong(names, cells []string) (count int) {
	for _, name := range names {
		if slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, strings.TrimSpace(name)) }) {
			count++
		}
	}
	return count
}

// isHeader reports whether a line has a step column, or two of the others that are looked for. A signal needs its steps.
func (r *Reader) isHeader(cells []string, names Columns) bool {
	var wanted []string
	for _, v := range r.vectors(names) {
		wanted = slices.Concat(wanted, v.named, v.own, []string{Column(v.stem, 0)})
	}
	return len(cells) > 1 && countAmong([]string{Step}, cells) > 0 || r.sizes.States > 0 && countAmong(wanted, cells) >= 2
}

func (r *Reader) noHeader(names Columns) error {
	switch named := slices.Concat(names.States, names.Inputs); {
	case r.sizes.States == 0:
		return fault.Input("%s: found no header with a %q column; a signal is CSV that starts like step,w1", r.name, Step)
	case len(named) > 0:
		return fault.Input("%s: found no header with the columns %.200s; the file starts with %.80q", r.name, strings.Join(named, ", "), r.opening)
	default:
		return fault.Input("%s: found no header like time,x1,x2,u1, and the file starts with %.80q; %s", r.name, r.opening, nameThem)
	}
}

// findColumns places all that is read. Named columns come first, so that a state may be called t or w1.
func (r *Reader) findColumns(names Columns) (err error) {
	r.unclaimed = make([]string, len(r.header))
	for i, cell := range r.header {
		if formula.MatchString(cell) {
			r.header[i] = strings.TrimPrefix(cell, "'")
		}
		r.unclaimed[i] = strings.ToLower(r.header[i])
	}
	vectors := r.vectors(names)
	for _, v := range vectors {
		if len(v.named) == 0 && countAmong(v.own, r.header) == v.count {
			v.named = v.own
		}
		if len(v.named) > 0 && len(v.named) != v.count {
			return fault.Input("%d columns are named for the %s, but the game has %d", len(v.named), v.of, v.count)
		}
		for _, name := range v.named {
			column, err := r.named(name)
			if err != nil {
				return err
			}
			*v.columns = append(*v.columns, column)
		}
	}
	for _, v := range vectors {
		if *v.columns == nil {
			*v.columns, err = r.numbered(v)
		}
		if err != nil {
			return err
		}
	}
	r.agent, err = r.optional(names.Agent, Agent)
	r.status = slices.Index(r.unclaimed, Status)
	r.simulated = countAmong(append([]string{Column(State, 0)}, r.sizes.StateNames...), r.header) > 0
	return cmp.Or(err, r.findClock(names))
}

// claimed stands in for the name of a column that is in use. No header holds it.
const claimed = "\r"

// named claims the column of a name. Letter case counts only where it tells columns apart.
func (r *Reader) named(name string) (int, error) {
	name = strings.TrimSpace(name)
	cells := r.header
	if !slices.Contains(cells, name) {
		cells, name = r.unclaimed, strings.ToLower(name)
	}
	column := slices.Index(cells, name)
	switch {
	case column < 0 && countAmong([]string{name}, r.header) == 0:
		return 0, r.errorf("there is no column %.40q; the header has %.200s", name, strings.Join(r.header, ", "))
	case column < 0 || r.unclaimed[column] == claimed:
		return 0, r.errorf("the column %.40s is named for two things", name)
	case slices.Contains(cells[column+1:], name):
		return 0, r.errorf("the column %.40s appears twice", name)
	}
	r.unclaimed[column] = claimed
	return column, nil
}

// optional claims the column of a name, or else that of the usual one. It returns −1 if that is absent.
func (r *Reader) optional(name, usual string) (int, error) {
	if name == "" && !slices.Contains(r.unclaimed, usual) {
		return -1, nil
	}
	return r.named(cmp.Or(name, usual))
}

var stemAndNumber = regexp.MustCompile(`^([a-z]+)(\d+)$`)

const nameThem = "if the columns have other names, give those (--states, --inputs)"

// numbered claims the columns stem1, stem2, … of a vector. Unless required, it may be wholly absent.
func (r *Reader) numbered(v vector) ([]int, error) {
	columns := slices.Repeat([]int{-1}, v.count)
	for i, name := range r.unclaimed {
		parts := stemAndNumber.FindStringSubmatch(name)
		if parts == nil || parts[1] != v.stem {
			continue
		}
		entry, err := strconv.Atoi(parts[2])
		if err != nil || entry < 1 || entry > v.count {
			return nil, r.errorf("there is a column %.40s, but the game has %d %s, numbered from 1", name, v.count, v.of)
		}
		if columns[entry-1] >= 0 {
			return nil, r.errorf("the column %s appears twice", name)
		}
		columns[entry-1], r.unclaimed[i], v.required = i, claimed, true
	}
	switch missing := slices.Index(columns, -1); {
	case !v.required:
		return nil, nil
	case missing < 0:
		return columns, nil
	case v.stem == State && missing == 0 && slices.Contains(r.unclaimed, Column(Sensor, 0)):
		return nil, r.errorf("there is no column x1, but there is y1; a recording of sensors needs a game with their C")
	case v.stem == Adversary || v.stem == Mean:
		return nil, r.errorf("there is no column %s, but the game has %d %s", Column(v.stem, missing), v.count, v.of)
	default:
		return nil, r.errorf("there is no column %s, but the game has %d %s; %s", Column(v.stem, missing), v.count, v.of, nameThem)
	}
}
