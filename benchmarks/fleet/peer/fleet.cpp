// A population's steady Kalman filter and clamped law on fixed-size Eigen. It checks no reading,
// and keeps no status.
#include <Eigen/Dense>
#include <vector>

using namespace Eigen;

// As measure.Inputs, and the sensors of randomPlant.
constexpr int n = STATES, m = n < 4 ? 1 : n < 8 ? 2 : n < 16 ? 4 : n < 32 ? 8 : n / 4, p = (n + 1) / 2;
template <int rows, int cols = 1> using Fixed = Matrix<double, rows, cols>;
template <int rows> using Columns = Matrix<double, rows, Dynamic>;

// The input is the number of agents, the limit, A, B, C, M, K and L by rows, and a reading for each agent.
struct Law {
    long agents;
    double limit;
    Fixed<n, n> A;
    Fixed<n, m> B;
    Fixed<p, n> C;
    Fixed<n, p> M;
    Fixed<m, n> K, L;
    const double *y;

    explicit Law(const double *in) : agents(in[0]), limit(in[1]), y(in + 2) {
        read(A), read(B), read(C), read(M), read(K), read(L);
    }

    template <class T> void read(T &matrix) {
        for (int i = 0; i < matrix.rows(); i++)
            for (int j = 0; j < matrix.cols(); j++) matrix(i, j) = *y++;
    }
};

// The estimates last from call to call, as a fleet's do.
static double *memory(long agents) {
    static Columns<n> x;
    if (x.cols() != agents) x.setZero(n, agents);
    return x.data();
}

template <bool lazy, class Left, class Right> static auto times(const Left &left, const Right &right) {
    if constexpr (lazy) return left.lazyProduct(right);
    else return left * right;
}

// Takes the agents so many at a time, and the rest singly.
template <int width, bool lazy> __attribute__((flatten)) static void by_blocks(long calls, const double *in, double *out) {
    const Law law(in);
    double *estimates = memory(law.agents);
    auto each = [&](auto work) {
        long i = 0;
        for (; i + width <= law.agents; i += width) work(i, std::integral_constant<int, width>());
        for (; width > 1 && i < law.agents; i++) work(i, std::integral_constant<int, 1>());
    };
    while (calls--) {
        Fixed<n> sum = Fixed<n>::Zero();
        each([&](long i, auto count) {
            Map<Fixed<n, count>> x(estimates + i * n);
            Fixed<n, count> next = times<lazy>(law.A, x);
            next.noalias() += times<lazy>(law.B, Map<Fixed<m, count>>(out + i * m));
            Fixed<p, count> e = Map<const Fixed<p, count>>(law.y + i * p);
            e.noalias() -= times<lazy>(law.C, next);
            next.noalias() += times<lazy>(law.M, e);
            x = next;
            for (int j = 0; j < count; j++) sum += next.col(j);
        });
        const Fixed<m> common = (law.K - law.L).lazyProduct(sum) / law.agents;
        each([&](long i, auto count) {
            const Fixed<m, count> own = times<lazy>(law.K, Map<Fixed<n, count>>(estimates + i * n));
            for (int j = 0; j < count; j++)
                Map<Fixed<m>>(out + (i + j) * m) = (common - own.col(j)).cwiseMax(-law.limit).cwiseMin(law.limit);
        });
        asm volatile("" ::: "memory");
    }
}

// Takes each product over the whole population.
static void batched(long calls, const double *in, double *out) {
    const Law law(in);
    static Columns<n> next;
    static Columns<p> e;
    Map<Columns<n>> x(memory(law.agents), n, law.agents);
    Map<Columns<m>> u(out, m, law.agents);
    while (calls--) {
        next.noalias() = law.A * x;
        next.noalias() += law.B * u;
        e = Map<const Columns<p>>(law.y, p, law.agents);
        e.noalias() -= law.C * next;
        x = next;
        x.noalias() += law.M * e;
        const Fixed<m> common = (law.K - law.L) * x.rowwise().mean().eval();
        u.noalias() = law.K * x;
        u = ((-u).colwise() + common).cwiseMax(-law.limit).cwiseMin(law.limit);
    }
}

extern "C" {
void (*fleet_ways[])(long, const double *, double *) = {by_blocks<1, true>, by_blocks<1, false>, by_blocks<4, true>, batched, nullptr};
}
