package main

import (
	"slices"

	"github.com/mflq/mflq/fastmat"
)

func init() {
	sizes := slices.DeleteFunc(sizesUpTo(mostStates, mostStates), func(s []int) bool { return s[1] > mostInputs[s[0]] })
	registerTraced("fastmat", routine{
		name: "Backup", doc: "is plainBackup.step, from next into p, which may not be next. k has no padding. It tests that H is\nwell conditioned and that it is positive definite, and stores H if there are several inputs.", narrowOnly: true,
		sizes: append(sizes, quadrotor), trace: func(s []int) { fastmat.TraceBackup(s[0], s[1]) },
	}, routine{
		name: "BackupLanes", doc: "is Backup on one vector of a Bundle's lanes, with both tests in one.", byLane: true,
		sizes: sizesUpTo(mostStatesByLane, mostInputsByLane), trace: func(s []int) { fastmat.TraceBackup(s[0], s[1]) },
	})
}
