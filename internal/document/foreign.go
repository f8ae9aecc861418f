package document

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/mflq/mflq/internal/fault"
)

// signatureBytes is enough of a file's start to tell its format.
const signatureBytes = 256

// A foreignFormat is one in which models are often kept, but which only its own library reads well.
type foreignFormat struct {
	signature *regexp.Regexp
	name      string
	// The Python that makes a game of it, and that which makes a policy, with PATH for its name.
	game, policy string
	resave       bool // SciPy reads it only once it has been saved again
}

const (
	matGame   = `mflq.Game(**scipy.io.loadmat(PATH))`
	matPolicy = `m = scipy.io.loadmat(PATH); mflq.Policy(K1=m["K1"], L1=m["L1"])`
)

var foreignFormats = []foreignFormat{
	{regexp.MustCompile(`^MATLAB 7\.3 MAT-file`), "a MATLAB v7.3 .mat file", matGame, matPolicy, true},
	{regexp.MustCompile(`^# Created by Octave.*\s+# name: `), "a file in Octave's text format", matGame, matPolicy, true},
	{regexp.MustCompile(`^MATLAB 5\.0 MAT-file`), "a MATLAB .mat file", matGame, matPolicy, false},
	{
		regexp.MustCompile(`(?s)^PK\x03\x04.*\.npy`), "a NumPy .npz archive",
		`mflq.Game(**numpy.load(PATH))`, `mflq.Policy(**numpy.load(PATH))`, false,
	},
	{
		regexp.MustCompile(`^\x{FFFD}NUMPY`), "a NumPy .npy file of one array", // 0x93 is not UTF-8
		`mflq.Game(A=numpy.load(PATH), B1=..., Q=..., R1=...)`, `K = numpy.load(PATH); mflq.Policy(K1=K, L1=K)`, false,
	},
}

// refuseForeign names the format of a file that starts so, if it is a foreign one, and the line that converts it.
func (t Table) refuseForeign(name string, start []byte) error {
	for _, format := range foreignFormats {
		if !format.signature.Match(start) {
			continue
		}
		line, saved := format.game, "game.yaml"
		if t.Lookup("K1") != nil {
			line, saved = format.policy, "policy.json"
		}
		way, path := "convert it in Python with: ", name
		if format.resave {
			path = "v7.mat"
			way = fmt.Sprintf("in MATLAB or Octave run: s = load('%s'); save('%s', '-struct', 's', '-v7') and then ", strings.ReplaceAll(name, "'", "''"), path) + way
		}
		return fault.Input("%s is %s, not YAML or JSON; %s%s.save(%q)", name, format.name, way, strings.ReplaceAll(line, "PATH", fmt.Sprintf("%q", path)), saved)
	}
	return nil
}
