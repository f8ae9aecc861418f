package fastmat

import (
	"sync/atomic"

	"github.com/mflq/mflq/internal/simd"
)

const lanesBytes = BundleSize * simd.EntryBytes

// addProduct adds xy to b, where x(i,k) is x[i*xRow+k*xDepth]. Under upper it
// may skip what lies below the diagonal.
func (b Bundle) addProduct(x []Lanes, xRow, xDepth int, y Bundle, upper bool) {
	if len(y.data) == 0 {
		return
	}
	if simd.Active == simd.Generic {
		b.addProductGo(x, xRow, xDepth, y, upper)
		return
	}
	// One plan serves every band of rows, however tall the bundle.
	for top := 0; top < b.rows; {
		rows := min(b.rows-top, largestShared)
		if upper {
			rows = b.rows
		}
		tiles := bundlePlan(rows, b.cols, upper)
		for lane := 0; lane < BundleSize; lane += simd.Active.Len() {
			dst, left, right := &b.data[top*b.cols][lane], &x[top*xRow][lane], &y.data[0][lane]
			if simd.Active == simd.Wide {
				productLanesWide(dst, dst, left, right, &tiles[0].kind, len(tiles), y.rows, xRow*lanesBytes, xDepth*lanesBytes, b.cols*lanesBytes, 1)
			} else {
				productHalfLanesAsm(dst, dst, left, right, &tiles[0].kind, len(tiles), y.rows, xRow*lanesBytes, xDepth*lanesBytes, b.cols*lanesBytes, 1)
			}
		}
		top += rows
	}
}

// bundlePlans keeps the small shapes' plans, by vector length and by upper.
var bundlePlans [2][2][largestShared + 1][largestShared + 1]atomic.Pointer[[]tile]

func bundlePlan(rows, cols int, upper bool) []tile {
	if cols > largestShared {
		return newBundlePlan(rows, cols, upper)
	}
	shared := &bundlePlans[simd.Active.Len()/simd.WideLen][0][rows][cols]
	if upper {
		shared = &bundlePlans[simd.Active.Len()/simd.WideLen][1][rows][cols]
	}
	if shared.Load() == nil {
		shared.Store(new(newBundlePlan(rows, cols, upper)))
	}
	return *shared.Load()
}

func newBundlePlan(rows, cols int, upper bool) (tiles []tile) {
	l := layout{vector: simd.Active.Len()}
	tallest := l.tallestTiles()
	simd.Split(0, cols, len(tallest)-1, func(col, width int) {
		if upper {
			rows = col + width
		}
		simd.Split(0, rows, tallest[width], func(row, height int) {
			tiles = append(tiles, tile{l.tileKind(height, width), row, col * lanesBytes, (row*cols + col) * lanesBytes})
		})
	})
	return tiles
}

func (b Bundle) addProductGo(x []Lanes, xRow, xDepth int, y Bundle, upper bool) {
	for i := range b.rows {
		for j := range b.cols {
			if upper && j < i {
				continue
			}
			s := &b.data[i*b.cols+j]
			s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
			for k := range y.rows {
				u, v := &x[i*xRow+k*xDepth], &y.data[k*b.cols+j]
				s0, s1, s2, s3 = s0+u[0]*v[0], s1+u[1]*v[1], s2+u[2]*v[2], s3+u[3]*v[3]
				s4, s5, s6, s7 = s4+u[4]*v[4], s5+u[5]*v[5], s6+u[6]*v[6], s7+u[7]*v[7]
			}
			*s = Lanes{s0, s1, s2, s3, s4, s5, s6, s7}
		}
	}
}
