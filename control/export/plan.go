package export

import (
	"cmp"
	"fmt"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/lookahead"
)

// mostRows bounds a plan. Its two matrices then take 2 MB in float, which is all of a large microcontroller's flash.
const mostRows = 512

// A plan is a look-ahead's design, with the constants of its method.
type plan struct {
	*lookahead.Design
	Relaxation, ExcessShare float64
}

// newPlan returns nil if there is nothing to plan for.
func newPlan(p *lookahead.Problem, o *Options) (*plan, error) {
	if p == nil && (o.Tolerance != 0 || o.Iterations != 0) {
		return nil, fault.Input("tolerance and iterations are for looking ahead, but the policy has no lookahead")
	}
	if p == nil || !p.HasLimits() {
		return nil, nil
	}
	if p.Rows() > mostRows {
		return nil, fault.Key("lookahead", "is %d steps, which makes a plan of %d rows, but a header holds at most %d; lower it to %d, or limit fewer states",
			p.Steps, p.Rows(), mostRows, mostRows/len(p.Low))
	}
	d, err := lookahead.NewDesign(p)
	if err != nil {
		return nil, err
	}
	d.Tolerance, d.Iterations = cmp.Or(o.Tolerance, d.Tolerance), cmp.Or(o.Iterations, d.Iterations)
	return &plan{d, lookahead.Relaxation, lookahead.ExcessShare}, nil
}

func (d *design) planFields(f *formatter) []field {
	p := d.Plan
	pace := make([]float64, len(p.Spans))
	for k := range len(pace) - 1 {
		pace[k] = p.Pace(k)
	}
	fields := []field{
		countField("lookahead", d.law.Plan.Steps, "in steps"),
		countField("iterations", p.Iterations, "the most in a step"),
		f.numberField("tolerance", p.Tolerance, "as a share of the room"),
		f.numberField("room", p.Room, "the least weighted distance from the setpoint to a limit"),
		f.vectorField("low", f.limits(p.Low, -1), "each channel's limits"), f.vectorField("high", f.limits(p.High, 1), ""),
		f.vectorField("pace", pace, "how far each point moves towards the next in a step"),
		f.vectorField("weight", p.Weight, "to units in which a change costs about its square"),
		f.matrixField("plan_K", p.Plan[0], "the law's plan, from the deviation"), f.matrixField("plan_L", p.Plan[1], "and from the mean"),
		f.matrixField("resolvent", p.W, ""),
	}
	if d.Coupled {
		fields = append(fields, f.matrixField("coupling", p.Coupling, "the mean block's resolvent less that"))
	}
	if p.Limited == nil {
		return fields
	}
	fields = append(fields, field{"int", "limited", fmt.Sprintf("[%d]", len(p.Limited)), "the states that have limits", integers(p.Limited)})
	if d.Biases == 0 {
		return fields
	}
	var targets [2]*mat.Dense
	for i := range targets {
		targets[i] = mat.NewDense(len(p.Limited), d.Biases, nil)
		for j, row := range dense.Rows(targets[i]) {
			copy(row, d.law.Blocks[i].Target.RawRowView(p.Limited[j]))
		}
	}
	return append(fields, f.matrixField("target", targets[0], "their rest point under a bias"), f.matrixField("target_mean", shared(targets), ""))
}

func integers(v []int) string {
	return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(v), "[]"), " ", ", ") + "}"
}
