// Package kernel holds the look-ahead's generated assembly, and its plain Go twins.
package kernel

import (
	"math"
	"slices"
	"unsafe"

	"github.com/mflq/mflq/internal/simd"
)

func excessGo(_ simd.Set, v, a, b, low, high, weight *float64, n int) float64 {
	vs, as, bs := unsafe.Slice(v, n), unsafe.Slice(a, n), unsafe.Slice(b, n)
	lows, highs, weights := unsafe.Slice(low, n), unsafe.Slice(high, n), unsafe.Slice(weight, n)
	worst := math.Inf(-1)
	for i := range vs {
		vs[i] = as[i] + bs[i]
		worst = max(worst, weights[i]*max(vs[i]-highs[i], lows[i]-vs[i]))
	}
	return worst
}

func reflection(z, v, low, high float64) float64 { return 2*min(max(z, low), high) - z - v }

func reflectGo(_ simd.Set, r, z, v, low, high *float64, n int) {
	rs, zs, vs, lows, highs := unsafe.Slice(r, n), unsafe.Slice(z, n), unsafe.Slice(v, n), unsafe.Slice(low, n), unsafe.Slice(high, n)
	for i := range rs {
		rs[i] = reflection(zs[i], vs[i], lows[i], highs[i])
	}
}

func relaxGo(_ simd.Set, z, v, r, product, drift, sum, low, high, weight *float64, n int, factor float64) (squares float64) {
	zs, vs, rs, products, drifts := unsafe.Slice(z, n), unsafe.Slice(v, n), unsafe.Slice(r, n), unsafe.Slice(product, n), unsafe.Slice(drift, n)
	sums, lows, highs, weights := unsafe.Slice(sum, n), unsafe.Slice(low, n), unsafe.Slice(high, n), unsafe.Slice(weight, n)
	for i := range zs {
		step := vs[i] - min(max(zs[i], lows[i]), highs[i]) + drifts[i] + products[i]
		zs[i] += factor * step
		sums[i] += reflection(zs[i], vs[i], lows[i], highs[i]) - rs[i]
		squares += (weights[i] * step) * (weights[i] * step)
	}
	return squares
}

func addRowProductGo(_ simd.Set, sum, r, matrix *float64, n, rowBytes int) {
	sums := unsafe.Slice(sum, n)
	for i, factor := range unsafe.Slice(r, n) {
		for j, entry := range unsafe.Slice((*float64)(unsafe.Add(unsafe.Pointer(matrix), i*rowBytes)), n) {
			sums[j] += factor * entry
		}
	}
}

func screenGo(set simd.Set, bounds, x, center, slack, gains, scratch *float64, width, groups, tiles int) (greatest float64) {
	agents, columns := tiles*ScreenAgents, 2*set.Len()
	out, rows, e := unsafe.Slice(bounds, agents), unsafe.Slice(x, agents*width), unsafe.Slice(scratch, width)
	centers, slacks, all := unsafe.Slice(center, width), unsafe.Slice(slack, width), unsafe.Slice(gains, groups*width*columns)
	for i := range out {
		var rest, peak float64
		for l := range e {
			e[l] = rows[i*width+l] - centers[l]
			rest += slacks[l] * math.Abs(e[l])
		}
		for c := range groups * columns {
			sum, column := 0.0, all[c/columns*width*columns+c%columns:]
			for l, entry := range e {
				sum += column[l*columns] * entry
			}
			peak = max(peak, math.Abs(sum))
		}
		out[i] = peak + rest
		greatest = max(greatest, out[i])
	}
	return greatest
}

func farthestGo(_ simd.Set, x, center, weights *float64, width, n int) (greatest float64) {
	centers, factors := unsafe.Slice(center, width), unsafe.Slice(weights, width)
	for row := range slices.Chunk(unsafe.Slice(x, n), width) {
		distance := 0.0
		for l, v := range row {
			distance += factors[l] * math.Abs(v-centers[l])
		}
		greatest = max(greatest, distance)
	}
	return greatest
}
