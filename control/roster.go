package control

import (
	"cmp"
	"slices"
)

// A roster knows which agent each row was in the last step.
type roster struct {
	count  int
	ids    []int64
	places bool // each id is its row's place
	// byID lists the rows in the order of their ids, and next does so for the step that match last saw.
	byID, next []int
	// from has, for each row of that step, its row in the step before, or −1.
	from []int
}

func newRoster(capacity int) roster {
	return roster{ids: make([]int64, capacity), byID: make([]int, capacity), next: make([]int, capacity), from: make([]int, capacity)}
}

func (r *roster) reset() { r.count = 0 }

func idOf(ids []int64, row int) int64 {
	if ids == nil {
		return int64(row)
	}
	return ids[row]
}

// match reports whether a step's rows differ from the last step's, and if so fills from.
func (r *roster) match(ids []int64, count int) (changed bool, err error) {
	if count == r.count && (ids == nil && r.places || slices.Equal(ids, r.ids[:count])) {
		return false, nil
	}
	next := r.next[:count]
	for i := range next {
		next[i] = i
	}
	slices.SortFunc(next, func(a, b int) int { return cmp.Compare(idOf(ids, a), idOf(ids, b)) })
	before := r.byID[:r.count]
	for k, row := range next {
		id := idOf(ids, row)
		if k > 0 && id == idOf(ids, next[k-1]) {
			return false, ErrRepeatedID
		}
		for len(before) > 0 && r.ids[before[0]] < id {
			before = before[1:]
		}
		r.from[row] = -1
		if len(before) > 0 && r.ids[before[0]] == id {
			r.from[row] = before[0]
		}
	}
	return true, nil
}

// seat takes on the rows that match has just found changed.
func (r *roster) seat(ids []int64, count int) {
	r.count, r.places, r.byID, r.next = count, ids == nil, r.next, r.byID
	for i := range count {
		r.ids[i] = idOf(ids, i)
	}
}

func (r *roster) adopt(old *roster) {
	r.count, r.places = old.count, old.places
	copy(r.ids, old.ids[:old.count])
	copy(r.byID, old.byID[:old.count])
}
