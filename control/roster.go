package control

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A roster knows which agent each row was in the last step.
type roster struct {
	count  int
	ids    []int64
	places bool // each id is its row's place
	// byID finds the rows of the last step, and next those of the step that match last saw.
	byID, next idTable
	// from has, for each row of that step, its row in the step before, or −1.
	from []int
}

// An idTable is a hash table with open addressing. Go's map cannot promise never to allocate.
type idTable struct {
	slots []int32 // a row plus 1, or 0 if free; a power of two of them
	// multiplier is odd and random, so that no sender can choose ids that collide.
	multiplier uint64
}

// slotsFor keeps a table at most a quarter full.
func slotsFor(rows int) int { return 1 << bits.Len(uint(4*rows)) }

// find returns the slot that holds an id's row, or the free one that would.
func (t *idTable) find(ids []int64, id int64) *int32 {
	mask := uint64(len(t.slots) - 1)
	// Folding the product breaks up the runs that consecutive ids would make.
	high, low := bits.Mul64(uint64(id), t.multiplier)
	for at := (high ^ low) * t.multiplier >> bits.LeadingZeros64(mask); ; at = (at + 1) & mask {
		if slot := &t.slots[at]; *slot == 0 || idOf(ids, int(*slot-1)) == id {
			return slot
		}
	}
}

func newRoster(capacity int) roster {
	table := func() idTable { return idTable{make([]int32, slotsFor(capacity)), rand.Uint64() | 1} }
	return roster{ids: make([]int64, capacity), byID: table(), next: table(), from: make([]int, capacity)}
}

func (r *roster) reset() { r.count, r.places = 0, false }

func idOf(ids []int64, row int) int64 {
	if ids == nil {
		return int64(row)
	}
	return ids[row]
}

// match reports whether a step's rows differ from the last step's, and if so fills from.
func (r *roster) match(ids []int64, count int) (changed bool, err error) {
	if count == r.count && ids == nil && r.places {
		return false, nil
	}
	return r.search(ids, count)
}

func (r *roster) search(ids []int64, count int) (changed bool, err error) {
	if count == r.count && slices.Equal(ids, r.ids[:count]) {
		return false, nil
	}
	r.next.slots = r.next.slots[:slotsFor(count)]
	clear(r.next.slots)
	for row := range count {
		id := idOf(ids, row)
		slot := r.next.find(ids, id)
		if *slot != 0 {
			return false, ErrRepeatedID
		}
		*slot, r.from[row] = int32(row+1), -1
		if r.count > 0 {
			r.from[row] = int(*r.byID.find(r.ids, id)) - 1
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
	r.reset()
	_, _ = r.search(old.ids[:old.count], old.count) // they are distinct
	r.seat(old.ids[:old.count], old.count)
}
