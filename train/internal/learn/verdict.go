package learn

import (
	"fmt"
	"regexp"

	"github.com/mflq/mflq/internal/fault"
)

// sureUncertainty is the standard error, as a share of a state's motion, below which more data would hardly change a fit.
const sureUncertainty = 0.002

// hopeless reports whether the plant is known well, and has no saddle point.
func (e *Estimate) hopeless() bool {
	return e.Solution == nil && e.unsolved == 1 && e.Fit.Uncertainty < sureUncertainty
}

// verdict ends a run with its last estimate.
func (l *learner) verdict(e *Estimate) (*Outcome, error) {
	if e.Solution == nil && e.unsolved == 1 {
		return nil, fault.NoSolution("in the game fitted to %d samples, and in all others drawn from its uncertainty: %w", e.Samples, e.problem)
	}
	l.Converged = e.Bound <= l.tolerance
	if l.Converged {
		l.Reason = fmt.Sprintf("the fit's uncertainty leaves every gain within %.2g%%, with 95%% confidence", 100*e.Bound)
		return &l.Outcome, nil
	}
	l.Reason = l.shortfall(e)
	err := fault.NotConverged("learning did not converge in %d samples: %s", e.Samples, l.Reason)
	switch {
	case e.Solution == nil:
		return nil, err
	case l.budgeted:
		return &l.Outcome, nil
	}
	return &l.Outcome, err
}

// recordingAdvice is the end of a fit's refusal, which is meant for the maker of a recording.
var recordingAdvice = regexp.MustCompile(`[;.] ([Rr]ecord|delete|The likely cause) .*`)

// shortfall words why an estimate has not converged, and the remedy.
func (l *learner) shortfall(e *Estimate) string {
	const smaller = "start the episodes nearer to x_ref, or give a smaller dither"
	switch {
	case !e.accepted():
		return recordingAdvice.ReplaceAllString(e.problem.Error(), "") +
			"; check that the observation is the whole state, that each entry moves, and that the inputs act and reach every unstable mode. If the plant is not linear, " + smaller + "; otherwise give more samples"
	case e.Solution == nil:
		return fmt.Sprintf("%.0f%% of the plants that suit the data have a saddle point, so more samples may find one, but the fitted game has none: %v", 100*(1-e.unsolved), e.problem)
	case e.unsolved > 0:
		return fmt.Sprintf("%.2g%% of the plants that suit the data have no saddle point; give more samples, or a larger R2 if there is a player 2, and check that the inputs reach every unstable mode", 100*e.unsolved)
	case e.bias > 0:
		return fmt.Sprintf("the plant is not linear over the states visited, and the steps near x_ref leave the gains %s; %s", inDoubt(e.Bound), smaller)
	case e.Bound >= 1:
		return e.worst + " is all but unknown; give more samples, and check that the inputs reach every unstable mode"
	}
	// The error falls as the root of the samples; twice as many leave room for chance.
	needed := 2 * float64(e.Samples) * e.Bound * e.Bound / (l.tolerance * l.tolerance)
	return fmt.Sprintf("%s is %s, against a tolerance of %.3g%%; give about %.1g samples, or a larger dither", e.worst, inDoubt(e.Bound), 100*l.tolerance, needed)
}

func inDoubt(bound float64) string {
	if bound < 1 {
		return fmt.Sprintf("known only to %.2g%%", 100*bound)
	}
	return "all but unknown"
}
