// The BLASFEO peer: the doublings of eigen.cpp on matrices that are already packed. It checks nothing.
// The input starts with the numbers of states and inputs.
#include <blasfeo.h>

#include <cstdlib>
#include <cstring>
#include <utility>

namespace {

constexpr double roundOff = 0x1p-53;

struct Matrix : blasfeo_dmat {
  Matrix(int rows, int cols) {
    blasfeo_allocate_dmat(rows, cols, this);
    std::memset(pA, 0, values() * sizeof(double));
  }
  Matrix(int rows, int cols, const double*& data) : Matrix(rows, cols) {
    blasfeo_pack_tran_dmat(cols, rows, const_cast<double*>(data), cols, this, 0, 0);
    data += rows * cols;
  }
  ~Matrix() { blasfeo_free_dmat(this); }

  int values() const { return pm * cn; }
  void copy(Matrix& from) { std::memcpy(pA, from.pA, values() * sizeof(double)); }
  void swap(Matrix& other) { std::swap<blasfeo_dmat>(*this, other); }
  void give(double* out) { blasfeo_unpack_tran_dmat(m, n, this, 0, 0, out, n); }
  double squaredNorm() {
    blasfeo_dvec flat;
    flat.pa = pA;
    return blasfeo_ddot(values(), &flat, 0, &flat, 0);
  }
  // this = beta this + a b'
  void timesTransposed(double beta, Matrix& a, Matrix& b) { blasfeo_dgemm_nt(m, n, a.n, 1, &a, 0, 0, &b, 0, 0, beta, this, 0, 0, this, 0, 0); }
  void times(Matrix& a, Matrix& b) { blasfeo_dgemm_nn(m, n, a.n, 1, &a, 0, 0, &b, 0, 0, 0, this, 0, 0, this, 0, 0); }
  // this += a b', which is symmetric
  template <bool half>
  void addSymmetric(Matrix& a, Matrix& b) {
    if (!half) return timesTransposed(1, a, b);
    blasfeo_dsyrk_ln(m, a.n, 1, &a, 0, 0, &b, 0, 0, 1, this, 0, 0, this, 0, 0);
    blasfeo_dtrtr_l(m, this, 0, 0, this, 0, 0);
  }
  // this = b (LU)^-T. Solving from the right is BLASFEO's faster way.
  void solve(Matrix& b, Matrix& lu) {
    blasfeo_dtrsm_rltu(m, n, 1, &lu, 0, 0, &b, 0, 0, this, 0, 0);
    blasfeo_dtrsm_rutn(m, n, 1, &lu, 0, 0, this, 0, 0, this, 0, 0);
  }
};

template <bool half>
void lyapunov(long calls, const double* in, double* out) {
  int n = in[0];
  in += 2;
  Matrix given(n, n, in), q(n, n, in), a(n, n), x(n, n), t(n, n);
  while (calls--) {
    a.copy(given), x.copy(q);
    for (int step = 0; step < 64; step++) {
      t.timesTransposed(0, a, x);
      x.addSymmetric<half>(t, a);
      if (double size = a.squaredNorm(); size * size <= roundOff) break;
      t.times(a, a);
      a.swap(t);
    }
  }
  x.give(out);
}

template <bool half>
void riccati(long calls, const double* in, double* out) {
  int n = in[0], m = in[1];
  in += 2;
  Matrix given(n, n, in), b(n, m, in), q(n, n, in), r(m, m, in), root(m, m), scaled(n, m);
  Matrix a(n, n), aT(n, n), g(n, n), h(n, n), lu(n, n), solved(n, n), t(n, n), next(n, n);
  while (calls--) {
    a.copy(given), h.copy(q);
    blasfeo_dpotrf_l(m, &r, 0, 0, &root, 0, 0);
    blasfeo_dtrsm_rltn(n, m, 1, &root, 0, 0, &b, 0, 0, &scaled, 0, 0);
    g.timesTransposed(0, scaled, scaled);
    for (int step = 0; step < 64; step++) {
      lu.timesTransposed(0, g, h);
      blasfeo_ddiare(n, 1, &lu, 0, 0);
      blasfeo_dgetrf_np(n, n, &lu, 0, 0, &lu, 0, 0);
      blasfeo_dgetr(n, n, &a, 0, 0, &aT, 0, 0);
      solved.solve(aT, lu);
      t.timesTransposed(0, aT, h);
      h.addSymmetric<half>(t, solved);
      next.timesTransposed(0, a, solved);
      if (next.squaredNorm() <= roundOff) break;
      solved.solve(g, lu);
      t.timesTransposed(0, a, solved);
      g.addSymmetric<half>(t, a);
      a.swap(next);
    }
  }
  h.give(out);
}

}  // namespace

using Way = void (*)(long calls, const double* in, double* out);
extern "C" {
Way lyapunov_ways[] = {lyapunov<false>, lyapunov<true>, nullptr};
Way riccati_ways[] = {riccati<false>, riccati<true>, nullptr};
}
