// The finite-horizon Riccati recursion on fixed-size Eigen, built once for each
// size: -DSTATES=n. It keeps every step's gain, in memory that it is given, and
// makes P symmetric at each step, without which an unstable plant spoils it.
#include <Eigen/Cholesky>
#include <Eigen/LU>

namespace {

constexpr int n = STATES, steps = 1000;
constexpr int m = n < 4 ? 1 : n < 8 ? 2 : n < 16 ? 4 : 8;

template <int rows, int cols>
using Matrix = Eigen::Matrix<double, rows, cols>;
template <int rows, int cols>
using Rows = Eigen::Matrix<double, rows, cols, cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>;

template <int rows, int cols>
Matrix<rows, cols> take(const double*& data) {
  data += rows * cols;
  return Eigen::Map<const Rows<rows, cols>>(data - rows * cols);
}

// Eigen's own choice of product is not always its fastest, so both are timed.
template <bool lazy, class A, class B>
auto product(const A& a, const B& b) {
  if constexpr (lazy) return a.lazyProduct(b);
  else return a * b;
}

template <bool lazy>
void recursion(long calls, const double* in, double* out) {
  const Matrix<n, n> a = take<n, n>(in), at = a.transpose(), q = take<n, n>(in);
  const Matrix<n, m> b = take<n, m>(in);
  const Matrix<m, m> r = take<m, m>(in);
  Matrix<n, n> p, pa, next;
  Matrix<n, m> pb, gt;
  Matrix<m, n> k;
  Matrix<m, m> h;
  while (calls--) {
    p = q;
    for (int t = steps - 1; t >= 0; t--) {
      pb.noalias() = product<lazy>(p, b);
      h.noalias() = r + product<lazy>(b.transpose(), pb);
      gt.noalias() = product<lazy>(at, pb);
      if constexpr (m <= 4) {
        const Matrix<m, m> inverse = h.inverse();  // by cofactors, and with no test of the sign
        k.noalias() = product<lazy>(inverse, gt.transpose());
      } else {
        k = h.llt().solve(gt.transpose());
      }
      pa.noalias() = product<lazy>(p, a);
      next.noalias() = q + product<lazy>(at, pa);
      next.noalias() -= product<lazy>(gt, k);
      p = 0.5 * (next + next.transpose());
      Eigen::Map<Rows<m, n>>(out + t * m * n) = k;
    }
    asm volatile("" ::: "memory");
  }
}

}  // namespace

extern "C" {
void (*recursion_ways[])(long, const double*, double*) = {recursion<false>, recursion<true>, nullptr};
}
