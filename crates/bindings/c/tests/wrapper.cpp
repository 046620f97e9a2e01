// What trefoil.hpp adds to the C interface.
#include <array>
#include <cmath>
#include <complex.h> // It defines `I`.
#include <cstdlib>
#include <iostream>
#include <trefoil.hpp>

using namespace trefoil;
using Ints = Array<int32_t>;
using Reals = Array<double>;

static const Device &device() {
    static const Device opened("interp");
    return opened;
}

static void expect(bool holds, int line = __builtin_LINE()) {
    if (holds) return;
    std::cerr << "wrapper.cpp:" << line << ": this does not hold\n";
    std::exit(1);
}

template <class T>
static void expect(const Array<T> &array, const std::vector<T> &values, int line = __builtin_LINE()) {
    expect(array.to_vector(device()) == values, line);
}

// A leading `@` stands for the caller's file and line.
template <class Work> static void expect_error(Work work, const std::string &text, int line = __builtin_LINE()) {
    try {
        work();
    } catch (const Error &error) {
        std::string message = error.what();
        expect(error.status() != TREFOIL_OK, line);
        const std::string wanted =
            text[0] == '@' ? "wrapper.cpp:" + std::to_string(line) + ": " + text.substr(1) : text;
        return expect(message.find(wanted) != std::string::npos, line);
    }
    expect(false, line);
}

// As std::span is.
template <class T> struct View {
    T *data() const { return start; }
    size_t size() const { return count; }
    T *start;
    size_t count;
};

template <class Work> constexpr bool takes_no_fraction(Work) {
    return std::is_invocable_v<Work, Ints, int> && std::is_invocable_v<Work, Reals, double> &&
           !std::is_invocable_v<Work, Ints, double>;
}

static void integers_take_no_fraction() {
    expect(takes_no_fraction([](auto a, auto x) -> decltype(a *x) { return a * x; }));
    expect(takes_no_fraction([](auto a, auto x) -> decltype(x < a) { return x < a; }));
    expect(takes_no_fraction([](auto a, auto x) -> decltype(a.maximum(x)) { return a.maximum(x); }));
    expect(takes_no_fraction([](auto a, auto x) -> decltype(a.shift({1}, x)) { return a.shift({1}, x); }));
    expect(takes_no_fraction([](auto a, auto x) -> decltype((a > 0).select(x, a)) { return (a > 0).select(x, a); }));
    expect(takes_no_fraction([](auto a, auto x) -> decltype((a > 0).select(a, x)) { return (a > 0).select(a, x); }));
}

static void operators() {
    const Ints a({7, -8, 9}), b({2, 3, 9});
    expect(a + b * 2 - 1, {10, -3, 26});
    expect(100 / a + a % b, {15, -14, 11});
    expect((a & b) | (b ^ 1), {3, 2, 9});
    expect((a << 2) >> b, {7, -4, 0});
    expect(-a + ~b, {-10, 4, -19});
    expect(a == b, {false, false, true});
    expect(a != b, {true, true, false});
    expect((a < b) | (a > 8), {false, true, true});
    expect((a <= b) & !(a >= b), {false, true, false});
    expect((a > 0).select(a, 0) + (a > 0).select(0, b) + (a > 8).select(10, 20), {27, 23, 19});
    Ints sum = a;
    sum += b, sum *= 2;
    expect(sum, {18, -10, 36});
    expect(a.abs().minimum(8).maximum(b) + a.signum() + a.clamp(0, 8) + b.pow(2), {19, 16, 99});
    expect(a.div_euclid(b) * 10 + a.rem_euclid(b), {31, -29, 10});
    expect(b.count_ones() * 1000 + b.leading_zeros() * 10 + b.trailing_zeros(), {1301, 2300, 2280});
}

static void math() {
    const double x = 0.6;
    const Reals a(x), b(x + 2);
    const std::pair<Reals, double> cases[] = {
        {a.sqrt(), std::sqrt(x)},
        {a.cbrt(), std::cbrt(x)},
        {a.recip(), 1 / x},
        {b.floor(), 2},
        {(-b).ceil(), -2},
        {(-b).trunc(), -2},
        {Reals(2.5).round(), 3},
        {Reals(2.5).round_ties_even(), 2},
        {b.fract(), x},
        {a.to_degrees(), x * 180 / M_PI},
        {a.to_radians(), x * M_PI / 180},
        {a.exp(), std::exp(x)},
        {a.exp2(), std::exp2(x)},
        {a.exp_m1(), std::expm1(x)},
        {a.ln(), std::log(x)},
        {a.ln_1p(), std::log1p(x)},
        {a.log2(), std::log2(x)},
        {a.log10(), std::log10(x)},
        {a.sin(), std::sin(x)},
        {a.cos(), std::cos(x)},
        {a.tan(), std::tan(x)},
        {a.asin(), std::asin(x)},
        {a.acos(), std::acos(x)},
        {a.atan(), std::atan(x)},
        {a.sinh(), std::sinh(x)},
        {a.cosh(), std::cosh(x)},
        {a.tanh(), std::tanh(x)},
        {a.asinh(), std::asinh(x)},
        {b.acosh(), std::acosh(x + 2)},
        {a.atanh(), std::atanh(x)},
        {a.powf(1.5), std::pow(x, 1.5)},
        {a.log(3), std::log(x) / std::log(3)},
        {a.atan2(2), std::atan2(x, 2)},
        {a.hypot(2), std::hypot(x, 2)},
        {a.copysign(-1), -x},
        {a.mul_add(2, 3), 2 * x + 3},
        {a.pow(-2), 1 / (x * x)},
    };
    for (const auto &[array, value] : cases) expect(std::abs(array.to_scalar(device()) - value) < 1e-12);
    const Reals odd({1, INFINITY, NAN});
    expect(odd.is_finite(), {true, false, false});
    expect(odd.is_infinite(), {false, true, false});
    expect(odd.is_nan(), {false, false, true});
}

static void moves_and_reductions() {
    const Ints grid = Ints::range(6).reshape({2, 3});
    expect(grid.shape() == Shape{2, 3} && grid.size() == 6);
    expect(grid.transpose() + grid.permute({1, 0}), {0, 6, 2, 8, 4, 10});
    expect(grid.section({{1}, {0, 3, -2}}), {5, 3});
    expect(grid.section({{}, {1, 2}}).stretch({1, 2}).reverse(0), {4, 4, 1, 1});
    expect(grid.shift({0, 1}, Edge::Wrap) * 10 + grid.shift({1, 0}, 9), {29, 9, 19, 50, 31, 42});
    expect(Ints({1, 2}).pad({{1, 2}}, Edge::Clamp), {1, 1, 2, 2, 2});
    expect(Ints::concat(0, {Ints::full({2}, 7), Ints(1).broadcast({1})}), {7, 7, 1});
    expect(grid.gather(Array<uint8_t>({2, 0}), 1), {2, 0, 5, 3});
    expect(grid.sum(0) + grid.product() + grid.max(0) * 10 + grid.min(), {33, 45, 57});
    expect(grid.argmax(1) * 10 + grid.argmin(), {20, 20});
    expect((grid > 2).all(1) ^ (grid > 9).any(), {false, true});
    expect(grid.scan(1, TREFOIL_SUM), {0, 1, 3, 3, 7, 12});
    expect(grid.inner(grid.transpose()) + Ints({1, 2}).outer(Ints({100, 200})), {105, 214, 214, 450});
}

static void buffers_and_programs() {
    const Program twice = Program::parse(
        "version 1 fn @twice(%x: mut [i32], %plus: i32) -> u64 {"
        "  %n = len %x"
        "  parallel %i in 0..%n { %v = load %x[%i]  %w = add %v, %v  %u = add %w, %plus  store %x[%i], %u }"
        "  return %n }",
        "twice");
    Buffer<int32_t> buffer = Ints::range(3).to_buffer(device());
    expect(twice.run<uint64_t>(device(), buffer, 1) == 3);
    expect(Ints(buffer).eval(device()), {1, 3, 5});

    std::array<int32_t, 3> host{};
    int32_t total = 0;
    Evaluation()
        .write(Ints(buffer) + 1, host)
        .write(Ints(buffer).sum(), total)
        .write(Ints::range(3), buffer)
        .run(device());
    twice.run<uint64_t>(device(), host, 0);
    expect(host == std::array<int32_t, 3>{4, 8, 12} && total == 9 &&
           buffer.to_vector() == std::vector<int32_t>{0, 1, 2});
    expect(Ints::borrow(host.data(), {3}), {4, 8, 12});

    const std::vector<bool> bits{true, false, true};
    expect(Buffer<bool>(device(), bits).to_vector() == bits);
    expect(Array<bool>(bits), bits);
    expect(Ints(Buffer<int32_t>(device(), {5})), {5});

    const View<int32_t> view{host.data(), 1};
    twice.run<uint64_t>(device(), view, 1);
    expect(host[0] == 9);
    expect_error([&] { twice.run<uint64_t>(device(), View<const int32_t>{host.data(), 1}, 0); }, "but const");
    expect_error([&] { twice.run<uint64_t>(device(), std::as_const(host), 0); }, "arguments[0] is written, but const");
    expect_error([&] { twice.run<uint64_t>(device(), host, 0.5); }, "arguments[1] must have the type i32, but has f64");
    expect_error([&] { Ints(Buffer<int32_t>(Device("interp"), 1)).to_vector(device()); },
                 "@this array lies on another");
}

static void errors_name_the_line() {
    const Ints two({1, 0}), three({1, 2, 3});
    expect_error([&] { (void)(two + three); }, "@the shapes [2] and [3]");
    expect_error([&] { Ints(two) *= three; }, "@the shapes [2] and [3]");
    expect_error([&] { two.maximum(three); }, "@the shapes [2] and [3]");
    expect_error([&] { (two > 0).select(three, 0); }, "@the shapes [2] and [3]");
    expect_error([&] { two.reshape({3}); }, "@the shape [2] has 2 elements, but [3] has 3");
    expect_error([&] { (1 / two).to_vector(device()); }, "@attempt to divide by zero");
}

int main() {
    operators();
    integers_take_no_fraction();
    math();
    moves_and_reductions();
    buffers_and_programs();
    errors_name_the_line();
}
