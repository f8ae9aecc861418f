// Nested quasi-Newton training on fixed-size Eigen, built once for each size:
// -DSTATES=n. It takes mflq's steps, from the same automatic start to the same
// residual, but keeps no history and never backtracks. It evaluates every gain
// in full, unless -DSHORTCUTS=true gives it mflq's shortcuts: it starts at half the
// discount, estimates far gains, and spares a response its last evaluation.
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>

// Inlining everything is faster at some sizes and slower at others, so both are built.
#ifndef INLINING
#define INLINING
#endif
#ifndef SHORTCUTS
#define SHORTCUTS false
#endif

namespace {

constexpr bool shortcuts = SHORTCUTS;
constexpr int n = STATES;
constexpr int m = n < 4 ? 1 : n < 8 ? 2 : n < 16 ? 4 : 8;  // inputs of each player
constexpr double tolerance = 1e-8, roundOff = 0x1p-53;

template <int rows, int cols>
using Matrix = Eigen::Matrix<double, rows, cols>;
template <int rows, int cols>
using Rows = Eigen::Matrix<double, rows, cols, cols == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
using Square = Matrix<n, n>;
using Gain = Matrix<m, n>;
using Small = Matrix<m, m>;

template <int rows, int cols>
Matrix<rows, cols> take(const double*& data) {
  data += rows * cols;
  return Eigen::Map<const Rows<rows, cols>>(data - rows * cols);
}

struct Block {
  Square a, q;
  Matrix<n, m> b[2];
  Small r[2];
  explicit Block(const double*& in) {
    a = take<n, n>(in), q = take<n, n>(in);
    for (int p : {0, 1}) b[p] = take<n, m>(in), r[p] = take<m, m>(in);
  }
};

// Player 0 minimises and player 1 maximises.
constexpr double sign(int p) { return 2 * p - 1; }

template <bool lazy>
struct Learner {
  const Block& block;
  Square a, heldF, heldStage, f, stage, value, power, carried;
  Matrix<n, m> b[2];
  Gain k[2], rk[2], bp[2], e[2], newton[2];
  Small h[2], inverse[2];
  double roughness, leading;  // of the value, and the leader's residual

  explicit Learner(const Block& block) : block(block) {}

  template <class A, class B>
  static auto times(const A& a, const B& b) {
    if constexpr (lazy) {
      return a.lazyProduct(b);
    } else {
      return a * b;
    }
  }

  static bool invert(Small& out, const Small& matrix) {
    if constexpr (m <= 2) {
      out = matrix.inverse();
      return matrix(0, 0) > 0 && matrix.determinant() > 0;
    } else {
      Eigen::LLT<Small> factor(matrix);
      if constexpr (m <= 4) {
        out = matrix.inverse();
      } else {
        out = factor.solve(Small::Identity());
      }
      return factor.info() == Eigen::Success;
    }
  }

  void discount(double gamma) {
    double root = std::sqrt(gamma);
    a = root * block.a, b[0] = root * block.b[0], b[1] = root * block.b[1];
  }

  // include adds a player's terms to a closed loop and a stage cost.
  void include(Square& loop, Square& cost, int p) {
    rk[p].noalias() = times(block.r[p], k[p]);
    if (p == 0) {
      loop.noalias() -= times(b[p], k[p]);
    } else {
      loop.noalias() += times(b[p], k[p]);
      rk[p] = -rk[p];
    }
    cost.noalias() += times(k[p].transpose(), rk[p]);
  }

  void hold() {
    heldF = a, heldStage = block.q;
    include(heldF, heldStage, 1);
  }

  // evaluate solves P = stage + F'PF by doubling, and reports whether F is stable. The gains have come from a residual.
  bool evaluate(double from) {
    roughness = shortcuts ? std::pow(std::min(0.5 * from * from, 0.3), 2) : 0;
    f = heldF, stage = heldStage;
    include(f, stage, 0);
    power = f, value = stage;
    for (int step = 0; step < 46; step++) {
      double size = power.squaredNorm();
      if (!(size < 1e300)) return false;
      carried.noalias() = times(value, power);
      value.noalias() += times(power.transpose(), carried);
      if (size * size <= (shortcuts ? std::max(roundOff, roughness) : roundOff)) return true;
      carried.noalias() = times(power, power);
      power = carried;
    }
    return false;
  }

  // residual finds a player's E, H and Newton step.
  double residual(int p) {
    bp[p].noalias() = times(b[p].transpose(), value);
    e[p].noalias() = times(bp[p], f);
    e[p] = rk[p] + sign(p) * e[p];
    h[p].noalias() = times(bp[p], b[p]);
    h[p] = block.r[p] - sign(p) * h[p];
    if (!invert(inverse[p], h[p])) return INFINITY;
    newton[p].noalias() = times(inverse[p], e[p]);
    Eigen::Array<double, 1, n> scale = (stage.diagonal() + 1e-4 * (value.diagonal().cwiseAbs() + block.q.diagonal())).transpose();
    scale -= 2 * (k[1].array() * rk[1].array()).colwise().sum();
    return std::sqrt(((e[p].array() * newton[p].array()).colwise().sum() / scale).maxCoeff());
  }

  bool passes(double gamma) {
    discount(gamma), hold();
    return evaluate(1);
  }

  void climb(double target) {
    k[0].setZero(), k[1].setZero();
    double gamma = shortcuts ? target / 2 : target;
    while (!passes(gamma)) gamma /= 2;
    while (gamma < target) {
      residual(0);
      k[0] -= newton[0];
      double next = target;
      while (!passes(next)) next = (next + gamma) / 2;
      gamma = next;
    }
  }

  // respond runs policy iteration from gains that have been evaluated.
  bool respond() {
    for (double size; (size = residual(0)) > tolerance || (shortcuts && roughness > roundOff);) {
      k[0] -= newton[0];
      if (shortcuts && 4 * std::max(size * size, roughness) <= tolerance) {
        f = heldF, stage = heldStage;
        include(f, stage, 0);
        newton[0].setZero();
        if ((leading = residual(1)) > tolerance) return true;
        size = 0;
      }
      if (std::isinf(size) || !evaluate(size)) return false;
    }
    if (shortcuts) leading = residual(1);
    return true;
  }

  bool train(double gamma) {
    climb(gamma);
    for (int iteration = 0; iteration < 100 && respond(); iteration++) {
      if (!shortcuts) leading = residual(1);
      if (leading <= tolerance) return Eigen::LLT<Square>(value).info() == Eigen::Success;
      Small cross = times(bp[0], b[1]), reaction = times(inverse[0], cross), o = h[1], oInverse;
      o.noalias() += times(cross.transpose(), reaction);
      if (!invert(oInverse, o)) return false;
      Gain change = times(oInverse, e[1]);
      k[1] += change;
      k[0] -= newton[0];
      k[0].noalias() += times(reaction, change);
      hold();
      if (!evaluate(leading)) return false;
    }
    return false;
  }
};

// The input is the discount, then each block's A, Q, B1, R1, B2 and R2. The
// output is K1, K2, L1 and L2.
template <bool lazy>
INLINING void train(long calls, const double* in, double* out) {
  double gamma = *in++;
  Block blocks[] = {Block(in), Block(in)};
  while (calls--) {
    asm volatile("" : : "r"(blocks) : "memory");
    for (int i : {0, 1}) {
      Learner<lazy> learner(blocks[i]);
      if (!learner.train(gamma)) return;
      for (int p : {0, 1}) Eigen::Map<Rows<m, n>>(out + (2 * i + p) * m * n) = learner.k[p];
    }
  }
}

}  // namespace

// The ways to write the work, ending in a null. The caller times them all.
extern "C" {
void (*train_ways[])(long calls, const double* in, double* out) = {train<false>, train<true>, nullptr};
}
