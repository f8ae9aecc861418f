package loop

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/gametest"
)

// planning gives scalarPolicy a look-ahead, and a limit that its state would otherwise pass.
const planning = "plant: {A: 1, B1: 1}\ncurvature: {deviation: 2, mean: 2, gamma: 1}\nlookahead: 150\nx_min: 1\n"

func TestPlansAreSentAndCountedAndOutlastAReloadAndAnOverrun(t *testing.T) {
	p := scalarPolicy(t, planning)
	w := twin{newRigOf(t, p, Config{}), gametest.Must(control.NewFleet(p, control.FleetOptions{Agents: 2}))}
	w.state(0, 'a', 1, 1.5, 9)
	cold := w.agree(ms, 1.5, 9)
	if err := w.Reload(p); err != nil {
		t.Fatal(err)
	}
	w.server.current().hold(3)
	w.state(10*ms, 'a', 2, 1.5, 9)
	if warm := w.agree(11*ms, 1.5, 9); slices.Equal(warm, cold) {
		t.Error("a plan that was kept looks like a new one")
	}
	if plans := w.Stats().Plans; len(plans) != 3 || plans["converged"]+plans["unfinished"] != 2 {
		t.Errorf("the plans are %v", plans)
	}
	for key, line := range map[string]string{"lookahead": "lookahead: 150\nx_min: 1\n", "x_min": "x_min: 1\n"} {
		if err := w.Reload(scalarPolicy(t, strings.Replace(planning, line, "", 1))); err == nil || !strings.Contains(err.Error(), "drops "+key) {
			t.Errorf("without %s, the error is %v", key, err)
		}
	}
}

func TestAGustPastTheBudgetIsAnsweredWithTheClampedLaw(t *testing.T) {
	gust := slices.Repeat([]float64{1.5, 30}, 500)
	r, plain := newRigOf(t, scalarPolicy(t, planning), Config{Budget: time.Nanosecond}), newRig(t, Config{})
	for _, r := range []*rig{r, plain} {
		r.state(0, 'a', 1, gust...)
		r.runUntil(ms)
	}
	want := map[string]uint64{"converged": 0, "unfinished": 0, "abandoned": 1}
	if plans := r.Stats().Plans; !maps.Equal(plans, want) || len(r.inputs) != len(gust) || !slices.Equal(r.inputs, plain.inputs) {
		t.Errorf("the plans are %v, and the first inputs %v", plans, r.inputs[:2])
	}
}

func TestTheBudgetFitsInAStep(t *testing.T) {
	if paced, lockstep := (&Config{Rate: 100}).budget(0), new(Config).budget(0.02); paced != 5*ms || lockstep != 10*ms {
		t.Errorf("the default budgets are %v and %v", paced, lockstep)
	}
	for want, config := range map[string]Config{"not shorter than the period": {Rate: 100, Budget: 10 * ms}, "has no lookahead": {Budget: ms}} {
		if _, err := New(scalarPolicy(t, ""), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, not that it %s", err, want)
		}
	}
}
