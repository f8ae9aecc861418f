// The fixed-size Eigen peer, built once for each size: -DSTATES=n.
// It stops doubling by the same test as mflq, and checks nothing.
#include <Eigen/Dense>

namespace {

constexpr int n = STATES;
#ifndef INPUTS
#define INPUTS n < 4 ? 1 : n < 8 ? 2 : n < 16 ? 4 : n <= 32 ? 8 : n / 4
#endif
constexpr int m = INPUTS;
// Eigen refuses fixed sizes that would crowd the stack.
constexpr int fixed(int size) { return n <= 64 || size == 1 ? size : Eigen::Dynamic; }
template <int rows, int cols>
using Matrix = Eigen::Matrix<double, fixed(rows), fixed(cols)>;
using Square = Matrix<n, n>;
constexpr double roundOff = 0x1p-53;

template <int rows, int cols>
using Rows = Eigen::Matrix<double, fixed(rows), fixed(cols), cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>;

template <int rows, int cols>
Matrix<rows, cols> take(const double*& data) {
  data += rows * cols;
  return Eigen::Map<const Rows<rows, cols>>(data - rows * cols, rows, cols);
}

void give(double* out, const Square& x) { Eigen::Map<Rows<n, n>>(out, n, n) = x; }

// touch keeps the compiler from moving work on its argument out of a timing loop.
template <class T>
void touch(T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

template <bool lazy, class A, class B>
auto times(const A& a, const B& b) {
  if constexpr (lazy) {
    return a.lazyProduct(b);
  } else {
    return a * b;
  }
}

template <bool lazy>
void product(long calls, const double* in, double* out) {
  Square a = take<n, n>(in), b = take<n, n>(in), c(n, n);
  while (calls--) {
    touch(a), touch(b);
    c.noalias() = times<lazy>(a, b);
    touch(c);
  }
  give(out, c);
}

// X = Q + A X A'
template <bool lazy>
void lyapunov(long calls, const double* in, double* out) {
  Square given = take<n, n>(in), q = take<n, n>(in), a(n, n), x(n, n), t(n, n);
  while (calls--) {
    touch(given), touch(q);
    a = given, x = q;
    for (int step = 0; step < 64; step++) {
      t.noalias() = times<lazy>(a, x);
      x.noalias() += times<lazy>(t, a.transpose());
      if (double size = a.squaredNorm(); size * size <= roundOff) break;
      t.noalias() = times<lazy>(a, a);
      a = t;
    }
    touch(x);
  }
  give(out, x);
}

template <bool lazy, bool invert>
Square doubled(Square a, const Matrix<n, m>& b, Square h, const Matrix<m, m>& r) {
  Square g = b * r.llt().solve(b.transpose()), w(n, n), wa(n, n), wg(n, n), t(n, n), next(n, n);
  Eigen::PartialPivLU<Square> lu(n);
  for (int step = 0; step < 64; step++) {
    t.noalias() = times<lazy>(g, h);
    t += Square::Identity(n, n);
    if constexpr (invert) {
      w = t.inverse();
      wa.noalias() = times<lazy>(w, a);
    } else {
      wa = lu.compute(t).solve(a);
    }
    t.noalias() = times<lazy>(a.transpose(), h);
    h.noalias() += times<lazy>(t, wa);
    next.noalias() = times<lazy>(a, wa);
    if (next.squaredNorm() <= roundOff) break;
    if constexpr (invert) {
      wg.noalias() = times<lazy>(w, g);
    } else {
      wg = lu.solve(g);
    }
    t.noalias() = times<lazy>(a, wg);
    g.noalias() += times<lazy>(t, a.transpose());
    a = next;
  }
  return h;
}

template <bool lazy, bool invert>
void riccati(long calls, const double* in, double* out) {
  Square a = take<n, n>(in), x(n, n);
  Matrix<n, m> b = take<n, m>(in);
  Square q = take<n, n>(in);
  Matrix<m, m> r = take<m, m>(in);
  while (calls--) {
    touch(a), touch(b), touch(q), touch(r);
    x = doubled<lazy, invert>(a, b, q, r);
    touch(x);
  }
  give(out, x);
}

// The input is Q and R, then each problem's A and B.
template <bool lazy, bool invert>
void stack(long problems, const double* in, double* out) {
  Square q = take<n, n>(in);
  Matrix<m, m> r = take<m, m>(in);
  for (; problems--; out += n * n) {
    Square a = take<n, n>(in);
    give(out, doubled<lazy, invert>(a, take<n, m>(in), q, r));
  }
}

// u = clamp(uRef - K(x - xbar) - L(xbar - xRef)), refusing what is not finite.
template <bool lazy, bool byRows>
void step(long calls, const double* in, double* out) {
  std::conditional_t<byRows, Rows<m, n>, Matrix<m, n>> k = take<m, n>(in), l = take<m, n>(in);
  Matrix<n, 1> x = take<n, 1>(in), xbar = take<n, 1>(in), xRef = take<n, 1>(in), y(n), z(n);
  Matrix<m, 1> uRef = take<m, 1>(in), uMin = take<m, 1>(in), uMax = take<m, 1>(in), u(m), free(m);
  bool clamped = false;
  while (calls--) {
    touch(k), touch(l), touch(x), touch(xbar), touch(xRef), touch(uRef), touch(uMin), touch(uMax);
    y = x - xbar, z = xbar - xRef, free = uRef;
    free.noalias() -= times<lazy>(k, y);
    free.noalias() -= times<lazy>(l, z);
    if (!free.allFinite()) return;
    u = free.cwiseMax(uMin).cwiseMin(uMax);
    clamped = u != free;
    touch(u), touch(clamped);
  }
  Eigen::Map<Matrix<m, 1>>(out, m) = u;
}

}  // namespace

// Each work is a list of the ways to write it, ending in a null. The caller times them all.
using Way = void (*)(long calls, const double* in, double* out);
constexpr bool small = n <= 32;  // above this, lazy products only lose
extern "C" {
Way product_ways[] = {product<false>, product<small>, nullptr};
Way lyapunov_ways[] = {lyapunov<false>, lyapunov<small>, nullptr};
Way riccati_ways[] = {riccati<false, false>, riccati<false, true>, riccati<small, false>, riccati<small, true>, nullptr};
Way stack_ways[] = {stack<false, false>, stack<false, true>, stack<small, false>, stack<small, true>, nullptr};
Way step_ways[] = {step<false, false>, step<false, true>, step<true, false>, step<true, true>, nullptr};
}
