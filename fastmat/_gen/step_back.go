package main

import (
	"slices"

	"github.com/mflq/mflq/fastmat"
)

func init() {
	sizes := slices.DeleteFunc(sizesUpTo(mostStates, mostStates), func(s []int) bool { return s[1] > mostInputs[s[0]] })
	registerTraced("fastmat", routine{
		name: "Backup", doc: "is plainBackup.step, from next into p, which may not be next.", narrowOnly: true,
		sizes: append(sizes, quadrotor), trace: func(s []int) { fastmat.TraceBackup(s[0], s[1]) },
	})
}
