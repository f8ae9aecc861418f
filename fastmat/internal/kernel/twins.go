// Package kernel holds fastmat's kernels. The files z* are generated. Here are their
// twins: each serves the generic set, on the narrow layout, and defines what its kernel computes.
package kernel

import (
	"math"
	"unsafe"

	"github.com/mflq/mflq/internal/simd"
)

type vector = [simd.NarrowLen]float64

const (
	vectorBytes = simd.NarrowLen * simd.EntryBytes
	// LanesBytes is the size of an entry of a Bundle.
	LanesBytes = simd.WideLen * simd.EntryBytes
)

// at returns the T that lies so many bytes past p.
func at[T any](p *float64, bytes int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), bytes)) }

func combineGo(_ simd.Set, dst, a, b *float64, length int, alpha, beta float64) {
	sum, x, y := unsafe.Slice(dst, length), unsafe.Slice(a, length), unsafe.Slice(b, length)
	for i := range sum {
		sum[i] = alpha*x[i] + beta*y[i]
	}
}

func timesGo(_ simd.Set, dst, a, b *float64, length int) {
	product, x, y := unsafe.Slice(dst, length), unsafe.Slice(a, length), unsafe.Slice(b, length)
	for i := range product {
		product[i] = x[i] * y[i]
	}
}

func dotGo(_ simd.Set, a, b *float64, length int) (sum float64) {
	for i := 0; i < length*simd.EntryBytes; i += vectorBytes {
		x, y := at[vector](a, i), at[vector](b, i)
		sum += x[0]*y[0] + x[1]*y[1] + x[2]*y[2] + x[3]*y[3]
	}
	return sum
}

func columnDotsGo(_ simd.Set, dst, a, b *float64, rows, vectors, stride int) {
	sums := unsafe.Slice(dst, vectors*simd.NarrowLen)
	clear(sums)
	for i := range rows {
		x, y := unsafe.Slice(at[float64](a, i*stride), len(sums)), unsafe.Slice(at[float64](b, i*stride), len(sums))
		for j := range sums {
			sums[j] += x[j] * y[j]
		}
	}
}

func maxAbsGo(_ simd.Set, a *float64, length int) float64 {
	// Magnitudes are ordered as their bits are, with NaN last.
	var largest uint64
	for _, v := range unsafe.Slice(a, length) {
		largest = max(largest, math.Float64bits(v)&math.MaxInt64)
	}
	return math.Float64frombits(largest)
}

func productGo(_ simd.Set, dst, add, a, b *float64, plan *Tile, tiles, depth, aRow, aStep, stride int, alpha float64) {
	multiply(dst, add, a, b, unsafe.Slice(plan, tiles), depth, aRow, aStep, stride, vectorBytes, alpha)
}

func productLanesGo(_ simd.Set, dst, add, a, b *float64, plan *Tile, tiles, depth, aRow, aStep, stride int, alpha float64) {
	multiply(dst, add, a, b, unsafe.Slice(plan, tiles), depth, aRow, aStep, stride, LanesBytes, alpha)
}

// multiply takes a row's vectors pitch bytes apart. In a Bundle, each lane has its own entry of a.
func multiply(dst, add, a, b *float64, plan []Tile, depth, aRow, aStep, stride, pitch int, alpha float64) {
	for _, tile := range plan {
		shape := narrowShapes[tile.Kind]
		for i := range shape.rows {
			row := at[float64](a, (tile.Row+i)*aRow+tile.IntoB&(pitch-1))
			for j := 0; j < shape.vectors*pitch; j += pitch {
				var s0, s1, s2, s3 float64
				if column := at[float64](b, tile.IntoB+j); pitch == LanesBytes {
					for p := range depth {
						x, y := at[vector](row, p*aStep), at[vector](column, p*stride)
						s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
					}
				} else {
					for p := range depth {
						x, y := *at[float64](row, p*aStep), at[vector](column, p*stride)
						s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
					}
				}
				place := tile.IntoDst + i*stride + j
				if add != nil {
					z := at[vector](add, place)
					s0, s1, s2, s3 = z[0]+alpha*s0, z[1]+alpha*s1, z[2]+alpha*s2, z[3]+alpha*s3
				}
				*at[vector](dst, place) = vector{s0, s1, s2, s3}
			}
		}
	}
}

func transposeGo(_ simd.Set, dst, a *float64, down, across, dstStride, aStride int) {
	for i := 0; i < down*simd.NarrowLen; i += simd.NarrowLen {
		for j := range across * simd.NarrowLen {
			column := at[float64](a, i*aStride+j*simd.EntryBytes)
			*at[vector](dst, j*dstStride+i*simd.EntryBytes) = vector{*column, *at[float64](column, aStride), *at[float64](column, 2*aStride), *at[float64](column, 3*aStride)}
		}
	}
}

func symmetrizeGo(_ simd.Set, a *float64, blocks, stride int) {
	for i := range blocks * simd.NarrowLen {
		for j := range i {
			upper, lower := at[float64](a, j*stride+i*simd.EntryBytes), at[float64](a, i*stride+j*simd.EntryBytes)
			*upper = (*upper + *lower) / 2
			*lower = *upper
		}
	}
}

func sweepGo(_ simd.Set, a, scales *float64, _ *uint64, n, top, bottom, from, to, _, stride int, threshold, keep float64) int {
	for k := from; k < to; k++ {
		row, largest := unsafe.Slice(at[float64](a, k*stride), n), 0.0
		for _, v := range row[k+1:] {
			largest = max(largest, math.Abs(v))
		}
		if !(math.Float64frombits(math.Float64bits(row[k])&math.Float64bits(keep)) > threshold*largest) {
			return k
		}
		eliminate(a, scales, n, top, bottom, k, stride)
	}
	return to
}

// eliminate takes pivot k. It leaves the pivot's column
// unscaled until the last pivot, so that an elimination is one multiply-add along a whole row.
func eliminate(a, scales *float64, n, top, bottom, k, stride int) {
	const pitch = simd.EntryBytes
	pivotRow, end := at[float64](a, k*stride), n*pitch
	pivot := at[float64](pivotRow, k*pitch)
	scale := -1 / *pivot
	*at[float64](scales, k*pitch), *pivot = scale, 0
	for j := 0; j < end; j += pitch {
		*at[float64](pivotRow, j) *= -scale
	}
	for i := top; i < bottom; i++ {
		row := at[float64](a, i*stride)
		for j, factor := 0, *at[float64](row, k*pitch); j < end; j += pitch {
			*at[float64](row, j) -= factor * *at[float64](pivotRow, j)
		}
	}
	*pivot = -1
	for i := top; k == bottom-1 && i < bottom; i++ {
		for j := 0; j < end; j += pitch {
			*at[float64](a, i*stride+j) *= *at[float64](scales, j)
		}
	}
}

// TwoSum returns a + b and its rounding error (Knuth).
func TwoSum(a, b float64) (sum, err float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

func addPreciseRowGo(_ simd.Set, high, low, a, b *float64, vectors, depth, aStep, stride int, sign float64) {
	totals, errors := unsafe.Slice(high, vectors*simd.NarrowLen), unsafe.Slice(low, vectors*simd.NarrowLen)
	for p := range depth {
		factor := sign * *at[float64](a, p*aStep)
		for j, v := range unsafe.Slice(at[float64](b, p*stride), len(totals)) {
			product := float64(factor * v) // the conversion forbids fusing
			sum, err := TwoSum(totals[j], product)
			totals[j], errors[j] = sum, errors[j]+(err+math.FMA(factor, v, -product))
		}
	}
	for j := range totals {
		totals[j], errors[j] = TwoSum(totals[j], errors[j])
	}
}

func inverseRootGo(_ simd.Set, root, block, identity *float64, below, stride int) {
	const size = simd.NarrowLen
	var rows [size]vector
	units := at[[size]vector](root, 0)
	*units = *at[[size]vector](identity, 0)
	for i := range rows {
		rows[i] = reduced(block, block, i, below, stride)
	}
	for k := size - 1; k >= 0; k-- {
		for i := range k {
			for j := range size {
				rows[i][j] -= rows[k][i] / rows[k][k] * rows[k][j]
				units[i][j] -= rows[k][i] / rows[k][k] * units[k][j]
			}
		}
		for j := range size {
			units[k][j] /= math.Sqrt(rows[k][k])
		}
	}
}

// reduced returns one vector of row i of b − TᵀU, where T and U are so many rows below the four at block and at b.
func reduced(b, block *float64, i, below, stride int) vector {
	sum := *at[vector](b, i*stride)
	for row := simd.NarrowLen; row < simd.NarrowLen+below; row++ {
		for j, v := range at[vector](b, row*stride) {
			sum[j] -= at[vector](block, row*stride)[i] * v
		}
	}
	return sum
}

func substituteGo(_ simd.Set, b, block, root *float64, below, cols, stride int) {
	for offset := 0; offset < cols*simd.EntryBytes; offset += vectorBytes {
		var rows [simd.NarrowLen]vector
		for i := range rows {
			rows[i] = reduced(at[float64](b, offset), block, i, below, stride)
		}
		for i := range rows {
			var sum vector
			for k := i; k < len(rows); k++ {
				for j, v := range rows[k] {
					sum[j] += at[vector](root, i*vectorBytes)[k] * v
				}
			}
			*at[vector](b, offset+i*stride) = sum
		}
	}
}
