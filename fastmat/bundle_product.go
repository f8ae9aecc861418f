package fastmat

const lanesBytes = BundleSize * entryBytes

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
	// A bundle's rows are counted at each call, so its tiles are planned as it goes.
	l := layout{vector: widestVector()}
	tallest, stride := l.tallestTiles(), b.cols*lanesBytes
	split(0, b.cols, len(tallest)-1, func(col, cols int) {
		bottom := b.rows
		if upper {
			bottom = col + cols
		}
		split(0, bottom, tallest[cols], func(row, rows int) {
			plan := tile{l.tileKind(rows, cols), row, col * lanesBytes, row*stride + col*lanesBytes}
			for lane := 0; lane < BundleSize; lane += l.vector {
				dst, left, right := &b.data[0][lane], &x[0][lane], &y.data[0][lane]
				if useWide {
					productLanesWide(dst, dst, left, right, &plan.kind, 1, y.rows, xRow*lanesBytes, xDepth*lanesBytes, stride, 1)
				} else {
					productHalfLanesAsm(dst, dst, left, right, &plan.kind, 1, y.rows, xRow*lanesBytes, xDepth*lanesBytes, stride, 1)
				}
			}
		})
	})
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
