package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A hint says what a name from elsewhere is called here.
type hint struct {
	names string // in lower case, with spaces between
	table string // a key that marks the tables in which it applies
	ours  string
}

// hints holds names from QuantEcon, MATLAB, python-control and the textbooks.
var hints = []hint{
	{"beta discount discount_factor df", "gamma", "the discount for each step is gamma"},
	{"rho rate", "gamma", "a discount for each second is discount_rate, and one for each step is gamma"},
	{"ts tsam sample_time sampling_time timestep time_step period", "dt", "the step in seconds is dt"},
	{"t tf steps t_final t_max", "Q", "the number of steps is horizon"},
	{"qf q_f qt q_t qn q_n rf pf p_final q_terminal terminal_cost", "Q", "the last state's weight is Q_final, with horizon; a covariance is noise_cov"},
	{"n", "Q", "a cross term is S1, of states by inputs, so transpose QuantEcon's; a number of steps is horizon; and agents is an option of simulate"},
	{"theta", "Q", "the penalty on a distortion is R2, which is gamma times QuantEcon's theta, with its C as B2"},
	{"w sigma cov process_noise process_cov", "Q", "the noise's covariance is noise_cov, or noise_cov_common if the agents share it; a cross term is S1"},
	{"v rn r_n measurement_noise measurement_cov", "Q", "the sensors' covariance is sensor_cov"},
	{"d e g bw b_w", "Q", "an adversary's columns are B2, a steady push is drift, and noise that enters through columns G has noise_cov = G G'"},
	{"f", "Q", "the transition matrix is A, and a steady push is drift"},
	{"h", "Q", "the sensors' matrix is C, and a cross term is S1"},
	{"c", "Q", "a steady push is drift, and the sensors' matrix is C"},
	{"q", "Q", "the states' weight is Q, and their linear cost is Q_lin"},
	{"r", "Q", "the inputs' weight is R1, and their linear cost is R1_lin"},
	{"x0 x_0 x_init mu0 mu_0", "Q", "the initial state's mean is init_mean"},
	{"p0 p_0 sigma0 sigma_0", "Q", "the initial state's covariance is init_cov"},
	{"offset offset1 offset2", "Q", "offsets belong to a policy; a game has drift, Q_lin and R1_lin"},
	{"f gain", "K1", "the gains of u = -F x are K1 and L1"},
}

// Unknown words the refusal of a name. It offers the key that means the same, or one
// that is spelled nearly so, or else all of them.
func (t Table) Unknown(name string) string {
	const shown = 40
	unknown := strings.ToLower(name[:min(len(name), shown)])
	for _, h := range hints {
		if slices.Contains(strings.Fields(h.names), unknown) && t.Lookup(h.table) != nil {
			return fmt.Sprintf("unknown key %.40q; %s", name, h.ours)
		}
	}
	if nearest := t.nearest(unknown); nearest != "" {
		return fmt.Sprintf("unknown key %.40q; did you mean %s?", name, nearest)
	}
	return fmt.Sprintf("unknown key %.40q; the keys are %s", name, strings.Join(t.names(), ", "))
}

// nearest returns the key that a name in lower case is a slip for, if any. A symbol's
// letter is its meaning, so a slip keeps its first letter and most of the others.
func (t Table) nearest(unknown string) (nearest string) {
	const lettersPerSlip = 3
	least := len(unknown)
	for _, key := range t.names() {
		lower := strings.ToLower(key)
		switch {
		case unknown == "" || lower[0] != unknown[0]:
		case lower == unknown || lower == unknown+"1" || strings.HasPrefix(lower, unknown+"_"):
			return key
		default:
			if slips := levenshtein.ComputeDistance(unknown, lower); slips < least && slips <= max(len(lower), len(unknown))/lettersPerSlip {
				nearest, least = key, slips
			}
		}
	}
	return nearest
}
