package fastmat

// The largest tiles that stay in registers: two rows by pairWidth columns, or
// one row by rowWidth.
const pairWidth, rowWidth = 3, 6

const lanesBytes = 8 * BundleSize

// tiling splits columns into tiles of nearly equal width, since a narrow tile
// waits on its own sums. Narrow tiles have one column fewer than width.
type tiling struct{ width, wide, narrow int }

func tileColumns(columns, widest int) tiling {
	if columns <= widest {
		return tiling{columns, 1, 0}
	}
	tiles := (columns + widest - 1) / widest
	width := int(uint32(columns+tiles-1) / uint32(tiles))
	wide := columns - tiles*(width-1)
	return tiling{width, wide, tiles - wide}
}

// addProduct adds xy to b, where x(i,k) is x[i*xRow+k*xDepth]. Under upper it
// may skip what lies below the diagonal.
func (b Bundle) addProduct(x []Lanes, xRow, xDepth int, y Bundle, upper bool) {
	if len(y.data) == 0 {
		return
	}
	if !useAssembly {
		b.addProductGo(x, xRow, xDepth, y, upper)
		return
	}
	for i := 0; i < b.rows; i += 2 {
		j := 0
		if upper {
			j = i
		}
		kind, t := rowWidth, tileColumns(b.cols-j, pairWidth)
		if i+1 == b.rows {
			kind, t = 0, tileColumns(b.cols-j, rowWidth)
		}
		bundleTilesAsm(&b.data[i*b.cols+j][0], &x[i*xRow][0], &y.data[j][0], kind+t.width, t.wide, y.rows, xRow*lanesBytes, xDepth*lanesBytes, b.cols*lanesBytes)
		if j += t.width * t.wide; t.narrow > 0 {
			bundleTilesAsm(&b.data[i*b.cols+j][0], &x[i*xRow][0], &y.data[j][0], kind+t.width-1, t.narrow, y.rows, xRow*lanesBytes, xDepth*lanesBytes, b.cols*lanesBytes)
		}
	}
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
