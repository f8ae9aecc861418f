package fastmat

func (p *laneProduct) tile(rows, cols int) { p.tileGo(rows, cols) }

func (p *laneProduct) chain(n int) { p.tileGo(1, n) }

func addScaledLanes(dst, src []Lanes, alpha float64) { addScaledLanesGo(dst, src, alpha) }

func (s *Streams) pairs(dst []Lanes, scale []float64, normal bool) { s.pairsGo(dst, scale, normal) }
