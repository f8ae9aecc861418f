// Package kernel holds the rollout kernel. The files z* are generated. Here is its
// twin, which serves the generic set, on the narrow layout, and defines what the kernel computes.
package kernel

import (
	"unsafe"

	"github.com/mflq/mflq/internal/simd"
)

func propagateGo(_ simd.Set, path, f, _ *float64, plan *Tile, n, steps, tiles int) {
	type vector = [simd.NarrowLen]float64
	const pitch = simd.WideLen / simd.NarrowLen // vectors from one entry of the path to the next
	states := unsafe.Slice((*vector)(unsafe.Pointer(path)), (steps+1)*n*pitch-1)
	for step := range steps {
		state := states[step*n*pitch:]
		for _, tile := range unsafe.Slice(plan, tiles) {
			cols, entry := tile.Width, tile.IntoPath/(simd.WideLen*simd.EntryBytes)
			packed := unsafe.Slice((*vector)(unsafe.Add(unsafe.Pointer(f), tile.IntoF)), n*cols)
			for col := range cols {
				next := &state[(entry+col)*pitch]
				s0, s1, s2, s3 := next[0], next[1], next[2], next[3]
				for k := range n {
					x, y := &state[k*pitch], &packed[k*cols+col]
					s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
				}
				*next = vector{s0, s1, s2, s3}
			}
		}
	}
}
