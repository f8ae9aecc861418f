package fault

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Place is a position that a message mentions. It prints counted from 1, as "row 3",
// and an error that is formatted with one remembers it, so that it can be reworded.
type Place struct {
	noun  string
	among string // "states" or "inputs", if it is one of those
	index int
}

func (p Place) String() string { return p.noun + " " + strconv.Itoa(p.index+1) }

// State is the place of a state. Like the others, it takes an index from 0.
func State(i int) Place { return Place{"state", "states", i} }

// Entry is a place in a list of states, of inputs or of something else.
func Entry(among string, i int) Place { return Place{"entry", among, i} }

// Nth is the place of any other thing, such as a row, a column or an input.
func Nth(noun string, i int) Place { return Place{noun, noun + "s", i} }

// Unnamed is [Nth] for a thing that never has a name, such as an input of player 2.
func Unnamed(noun string, i int) Place { return Place{noun, "", i} }

// worded is an error's message, with the places that are still numbers in it.
type worded struct {
	cause  error
	text   string
	places []Place
}

func (e *worded) Error() string { return e.text }
func (e *worded) Unwrap() error { return e.cause }

func placesOf(err error) []Place {
	if e, ok := errors.AsType[*worded](err); ok {
		return e.places
	}
	return nil
}

// Errorf is [fmt.Errorf], and remembers the places among its arguments and in their errors.
func Errorf(format string, args ...any) error {
	var places []Place
	for _, arg := range args {
		switch arg := arg.(type) {
		case Place:
			places = append(places, arg)
		case error:
			places = append(places, placesOf(arg)...)
		}
	}
	err := fmt.Errorf(format, args...)
	if places == nil {
		return err
	}
	return &worded{err, err.Error(), places}
}

// States is a part of a message that lists some states, as "state 1 or state 3".
func States(states []int) error {
	places := make([]any, len(states))
	for i, state := range states {
		places[i] = State(state)
	}
	return Errorf(strings.TrimSuffix(strings.Repeat("%v or ", len(states)), " or "), places...)
}

// Drift is the warning that goes with free modes.
func Drift(states error) error {
	return Errorf("no cost sees %v, so nothing stops its drift; if that is not meant, give it weight in Q", states)
}

var numbered = regexp.MustCompile(`\b[a-z]+ \d+\b`)

// replacePlaces rewrites each of the places in text.
func replacePlaces(text string, places []Place, word func(Place) string) string {
	return numbered.ReplaceAllStringFunc(text, func(found string) string {
		if i := slices.IndexFunc(places, func(p Place) bool { return p.String() == found }); i >= 0 {
			return word(places[i])
		}
		return found
	})
}

// FromZero returns err's message with its places counted from 0, as Python counts.
func FromZero(err error) string {
	return replacePlaces(err.Error(), placesOf(err), func(p Place) string { return p.noun + " " + strconv.Itoa(p.index) })
}

// Verbatim returns an error whose places stay counted from 1, as a file's do.
func Verbatim(err error) error { return &worded{err, err.Error(), nil} }

// Terms are the words in which a user has put a problem.
type Terms struct {
	States, Inputs []string // their names, or nil
	Plain          bool     // it is LQR, with no population and no second player to speak of
}

// plainly turns the phrases of a game's messages into those of LQR. An earlier pair wins.
var plainly = func() *strings.Replacer {
	var pairs []string
	for _, block := range []string{"the deviation block", "the mean block"} {
		pairs = append(pairs, "in "+block+", ", "", "in "+block+" at ", "at ", " in "+block, "", block+"'s ", "")
	}
	return strings.NewReplacer(append(pairs,
		"no equilibrium", "no optimal gain", "no saddle point", "no optimal gain", "no certified saddle point", "no certified optimum",
		" of player 1", "", "player 1", "the controller", "a player", "the controller")...)
}()

// Reword puts err's message in these terms, and keeps its kind and key. It passes nil on.
func (t Terms) Reword(err error) error {
	if err == nil || t.States == nil && t.Inputs == nil && !t.Plain {
		return err
	}
	e := &worded{cause: err}
	e.text = replacePlaces(t.Phrase(err.Error()), placesOf(err), func(p Place) string {
		names := map[string][]string{"states": t.States, "inputs": t.Inputs}[p.among]
		if p.index >= len(names) {
			e.places = append(e.places, p)
			return p.String()
		}
		return strings.TrimPrefix(p.noun+" ", "state ") + strconv.Quote(names[p.index])
	})
	return e
}

// Phrase is [Terms.Reword] for a sentence that mentions no place.
func (t Terms) Phrase(text string) string {
	if t.Plain {
		return plainly.Replace(text)
	}
	return text
}
