package document_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/train/game"
)

func TestAForeignFileIsNamedWithItsConversion(t *testing.T) {
	for content, want := range map[string]string{
		"MATLAB 5.0 MAT-file, Platform: GLNXA64\x00\x01IM":                   `a MATLAB .mat file, .*loadmat("model")`,
		"MATLAB 7.3 MAT-file, Platform: PCWIN64\x00\x02IM":                   `v7.3 .mat file, .*s = load('model'); save('v7.mat', '-struct', 's', '-v7')`,
		"# Created by Octave 9.2.0\n# name: A\n# type: scalar\n1\n":          `Octave's text format, .*loadmat("v7.mat")`,
		"PK\x03\x04\x2d\x00\x00\x00\xff\xff\n\x05\x00\x14\x00A.npy\x01\x00":  `.npz archive, .*(**numpy.load("model"))`,
		"\x93NUMPY\x01\x00v\x00{'descr': '<f8', 'fortran_order': False, }\n": `.npy file of one array, .*numpy.load("model")`,
	} {
		format, line, _ := strings.Cut(want, ".*")
		_, gameErr := game.Parse("model", []byte(content))
		_, policyErr := control.ParsePolicy("model", []byte(content))
		for class, err := range map[string]error{"mflq.Game(": gameErr, "mflq.Policy(": policyErr} {
			if !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), format) || !strings.Contains(err.Error(), line) || !strings.Contains(err.Error(), class) {
				t.Errorf("got %v, want %s and %s", err, want, class)
			}
		}
	}
}

func TestACommentIsNoSignature(t *testing.T) {
	if _, err := game.Parse("game.yaml", []byte("# Created by Octave, from a MATLAB 5.0 MAT-file\n{A: 1, B: 1, Q: 1, R: 1}")); err != nil {
		t.Error(err)
	}
}
