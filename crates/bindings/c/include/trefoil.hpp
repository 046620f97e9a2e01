// Trefoil for C++17: ownership, operators and exceptions over trefoil.h. docs/c.md explains it.
#ifndef TREFOIL_HPP
#define TREFOIL_HPP

#include "trefoil.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace trefoil {

// What every failure throws.
class Error : public std::runtime_error {
public:
    Error(trefoil_status status, const char *message) : std::runtime_error(message), status_(status) {}
    trefoil_status status() const noexcept { return status_; }

private:
    trefoil_status status_;
};

using Shape = std::vector<size_t>;

// Every `step`th position from `start` up to `end`. A negative step starts at `end - 1`, and goes down.
struct Span : trefoil_span {
    constexpr Span(size_t from = 0, size_t to = SIZE_MAX, ptrdiff_t by = 1) : trefoil_span{from, to, by} {}
};

// What lies beyond the ends of an axis, unless you give a value instead.
enum class Edge { Clamp = TREFOIL_EDGE_CLAMP, Wrap = TREFOIL_EDGE_WRAP };

template <class T> class Array;
template <class T> class Buffer;

namespace detail {

// As a default argument, the caller's place in the source.
struct Here {
    explicit Here(const char *in = __builtin_FILE(), uint32_t at = __builtin_LINE()) : file(in), line(at) {}
    const char *file;
    uint32_t line;
};

inline void check(trefoil_status status) {
    if (status != TREFOIL_OK) throw Error(status, trefoil_error_message());
}

template <class Function, class... Arguments> void call(Here here, Function function, Arguments... arguments) {
    trefoil_locate(here.file, here.line);
    check(function(arguments...));
}

template <class T> constexpr trefoil_type type_of() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "elements are bool, integers, float or double");
    if (std::is_same_v<T, bool>) return TREFOIL_BOOL;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? TREFOIL_F32 : TREFOIL_F64;
    int width = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<trefoil_type>((std::is_signed_v<T> ? TREFOIL_I8 : TREFOIL_U8) + width);
}

struct Free {
    void operator()(trefoil_device *handle) const { trefoil_device_free(handle); }
    void operator()(trefoil_buffer *handle) const { trefoil_buffer_free(handle); }
    void operator()(trefoil_array *handle) const { trefoil_array_free(handle); }
    void operator()(trefoil_program *handle) const { trefoil_program_free(handle); }
};

template <class Handle, class Function, class... Arguments>
std::unique_ptr<Handle, Free> make(Here here, Function function, Arguments... arguments) {
    Handle *handle = nullptr;
    call(here, function, arguments..., &handle);
    return std::unique_ptr<Handle, Free>(handle);
}

template <class T, class Function, class... Arguments>
Array<T> build(Here here, Function function, Arguments... arguments) {
    return Array<T>::adopt(make<trefoil_array>(here, function, arguments...).release());
}

// Whether C++ would silently round an `S` to make a `T`, so that `counts * 0.5` gave zeros.
template <class S, class T> constexpr bool drops_fraction = std::is_floating_point_v<S> && std::is_integral_v<T>;

// An array or a scalar, with the place where it stands. Operators can learn that in no other way.
template <class T> struct Operand {
    Operand(const Array<T> &value, Here at = Here()) : array(value), here(at) {}
    Operand(T value, Here at = Here()) : array(value, at), here(at) {}
    template <class S, class = std::enable_if_t<drops_fraction<S, T>>> Operand(S) = delete; // Cast the array first.
    Array<T> array;
    Here here;
};

template <class T> struct Identity {
    using type = T;
};

template <class T> struct Beyond {
    Beyond(Edge edge) : kind(static_cast<trefoil_edge>(edge)), fill() {}
    Beyond(T value) : kind(TREFOIL_EDGE_CONSTANT), fill(value) {}
    template <class S, class = std::enable_if_t<drops_fraction<S, T>>> Beyond(S) = delete; // Cast the array first.
    trefoil_edge kind;
    T fill;
};

// The elements of a vector. A std::vector<bool> holds bits, so those are copied.
template <class T> const T *elements(const std::vector<T> &values) { return values.data(); }
struct Bools {
    operator const bool *() const { return values.get(); }
    std::unique_ptr<bool[]> values;
};
inline Bools elements(const std::vector<bool> &bits) {
    Bools copy{std::make_unique<bool[]>(bits.size())};
    std::copy(bits.begin(), bits.end(), copy.values.get());
    return copy;
}

// A vector of what `read` writes through a pointer.
template <class T, class Read> std::vector<T> vector_of(size_t size, Read read) {
    if constexpr (std::is_same_v<T, bool>) {
        const auto values = std::make_unique<bool[]>(size);
        read(values.get());
        return std::vector<bool>(values.get(), values.get() + size);
    } else {
        std::vector<T> values(size);
        read(values.data());
        return values;
    }
}

// Of a container the elements decide, as a std::span<const float> is not const itself.
template <class T, class = void> constexpr bool is_read_only = std::is_const_v<T>;
template <class T>
constexpr bool is_read_only<T, std::void_t<decltype(std::data(std::declval<T &>()))>> =
    std::is_const_v<std::remove_pointer_t<decltype(std::data(std::declval<T &>()))>>;

// A scalar, a buffer or a contiguous container, for the C interface.
template <class T> trefoil_data describe(const Buffer<T> &buffer) {
    return {type_of<T>(), nullptr, 0, buffer.handle()};
}
template <class T> trefoil_data describe(const T &value) {
    if constexpr (std::is_arithmetic_v<T>) {
        return {type_of<T>(), const_cast<T *>(&value), 1, nullptr};
    } else {
        using Element = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(value))>>;
        return {type_of<Element>(), const_cast<Element *>(std::data(value)), std::size(value), nullptr};
    }
}

} // namespace detail

// A place to run. Copies are the same device.
class Device {
public:
    explicit Device(const std::string &name = "auto", detail::Here here = detail::Here())
        : handle_(detail::make<trefoil_device>(here, trefoil_device_open, name.c_str())) {}

    std::string name() const { return trefoil_device_name(handle()); }
    uint64_t stat(trefoil_stat which) const {
        uint64_t total = 0;
        detail::check(trefoil_device_stat(handle(), which, &total));
        return total;
    }
    trefoil_device *handle() const noexcept { return handle_.get(); }

private:
    std::shared_ptr<trefoil_device> handle_;
};

// Elements in a device's memory.
template <class T> class Buffer {
    using Here = detail::Here;

public:
    // A copy of `data`, or zeros if that is null.
    Buffer(const Device &device, const T *data, size_t size, Here here = Here())
        : handle_(detail::make<trefoil_buffer>(here, trefoil_buffer_new, device.handle(), detail::type_of<T>(), data,
                                               size)) {}
    Buffer(const Device &device, size_t size, Here here = Here()) : Buffer(device, nullptr, size, here) {}
    Buffer(const Device &device, const std::vector<T> &data, Here here = Here())
        : Buffer(device, detail::elements(data), data.size(), here) {}
    Buffer(const Device &device, std::initializer_list<T> data, Here here = Here())
        : Buffer(device, data.begin(), data.size(), here) {}

    size_t size() const noexcept { return trefoil_buffer_len(handle()); }
    void read(size_t first, T *data, size_t count, Here here = Here()) const {
        detail::call(here, trefoil_buffer_read, handle(), first, data, count);
    }
    void write(size_t first, const T *data, size_t count, Here here = Here()) {
        detail::call(here, trefoil_buffer_write, handle(), first, data, count);
    }
    std::vector<T> to_vector(Here here = Here()) const {
        return detail::vector_of<T>(size(), [&](T *data) { read(0, data, size(), here); });
    }
    trefoil_buffer *handle() const noexcept { return handle_.get(); }

private:
    friend class Array<T>;
    explicit Buffer(std::unique_ptr<trefoil_buffer, detail::Free> handle) : handle_(std::move(handle)) {}
    std::unique_ptr<trefoil_buffer, detail::Free> handle_;
};

#define TREFOIL_OPERATOR(sign, op, Result)                                                                             \
    friend Array<Result> operator sign(const Operand &a, const Operand &b) { return apply<Result>(op, a, b); }
#define TREFOIL_ARITHMETIC(sign, op)                                                                                   \
    TREFOIL_OPERATOR(sign, op, T)                                                                                      \
    Array &operator sign## = (const Operand &b) { return *this = apply<T>(op, Operand(*this, b.here), b); }
#define TREFOIL_UNARY(name, op, Result)                                                                                \
    Array<Result> name(Here here = Here()) const { return derive<Result>(here, op); }
#define TREFOIL_BINARY(name, op)                                                                                       \
    Array name(const Operand &b) const { return apply<T>(op, Operand(*this, b.here), b); }
#define TREFOIL_REDUCTION(name, reduction, Result)                                                                     \
    Array<Result> name(Here here = Here()) const { return then<Result>(here, trefoil_array_reduce, reduction); }       \
    Array<Result> name(size_t axis, Here here = Here()) const {                                                        \
        return then<Result>(here, trefoil_array_reduce_axis, axis, reduction);                                         \
    }

// An array of any rank, which is computed only when its elements are asked for. Copies share it.
// The methods are those of docs/arrays.md.
template <class T> class Array {
    using Here = detail::Here;
    using Operand = detail::Operand<T>;
    static constexpr trefoil_type type = detail::type_of<T>();

public:
    // These five copy the elements, which lie row by row.
    Array(const T *data, const Shape &shape, Here here = Here())
        : Array(detail::build<T>(here, trefoil_array_from_host, type, data, shape.data(), shape.size())) {}
    Array(const T *data, size_t size, Here here = Here()) : Array(data, Shape{size}, here) {}
    Array(const T *data, std::initializer_list<size_t> shape, Here here = Here()) : Array(data, Shape(shape), here) {}
    explicit Array(const std::vector<T> &data, Here here = Here()) : Array(detail::elements(data), data.size(), here) {}
    explicit Array(std::initializer_list<T> data, Here here = Here()) : Array(data.begin(), data.size(), here) {}
    // No copy: it holds what the buffer holds now.
    explicit Array(const Buffer<T> &buffer, Here here = Here())
        : Array(detail::build<T>(here, trefoil_array_from_buffer, buffer.handle())) {}
    // Of rank 0.
    explicit Array(T value, Here here = Here()) : Array(detail::build<T>(here, trefoil_array_scalar, type, &value)) {}

    // No copy: each evaluation reads `data` anew.
    static Array borrow(const T *data, const Shape &shape, Here here = Here()) {
        return detail::build<T>(here, trefoil_array_borrow, type, data, shape.data(), shape.size());
    }
    static Array full(const Shape &shape, T value, Here here = Here()) {
        return Array(value, here).broadcast(shape, here);
    }
    static Array range(size_t size, Here here = Here()) {
        return detail::build<T>(here, trefoil_array_range, type, size);
    }
    static Array concat(size_t axis, const std::vector<Array> &parts, Here here = Here()) {
        std::vector<const trefoil_array *> handles;
        for (const Array &part : parts) handles.push_back(part.handle());
        return detail::build<T>(here, trefoil_array_concat, handles.data(), handles.size(), axis);
    }
    // Takes over a handle of the C interface, whose elements have this type.
    static Array adopt(trefoil_array *handle) {
        Array array(std::shared_ptr<trefoil_array>(handle, detail::Free()));
        trefoil_type given = type;
        detail::check((trefoil_array_type)(handle, &given));
        if (given != type) throw Error(TREFOIL_ERROR_INVALID, "the array's elements have another type");
        return array;
    }

    Shape shape() const { return Shape(trefoil_array_shape(handle()), trefoil_array_shape(handle()) + rank()); }
    size_t rank() const noexcept { return trefoil_array_rank(handle()); }
    size_t size() const noexcept { return trefoil_array_len(handle()); }
    const trefoil_array *handle() const noexcept { return handle_.get(); }

    void read(const Device &device, T *data, size_t count, Here here = Here()) const {
        detail::call(here, trefoil_array_read, device.handle(), handle(), data, count);
    }
    std::vector<T> to_vector(const Device &device, Here here = Here()) const {
        return detail::vector_of<T>(size(), [&](T *data) { read(device, data, size(), here); });
    }
    T to_scalar(const Device &device, Here here = Here()) const {
        T value{};
        read(device, &value, 1, here);
        return value;
    }
    Buffer<T> to_buffer(const Device &device, Here here = Here()) const {
        return Buffer<T>(detail::make<trefoil_buffer>(here, trefoil_array_to_buffer, device.handle(), handle()));
    }
    Array eval(const Device &device, Here here = Here()) const {
        return detail::build<T>(here, trefoil_array_eval, device.handle(), handle());
    }

    TREFOIL_ARITHMETIC(+, TREFOIL_ADD)
    TREFOIL_ARITHMETIC(-, TREFOIL_SUB)
    TREFOIL_ARITHMETIC(*, TREFOIL_MUL)
    TREFOIL_ARITHMETIC(/, TREFOIL_DIV)
    TREFOIL_ARITHMETIC(%, TREFOIL_REM)
    TREFOIL_ARITHMETIC(&, TREFOIL_AND)
    TREFOIL_ARITHMETIC(|, TREFOIL_OR)
    TREFOIL_ARITHMETIC(^, TREFOIL_XOR)
    TREFOIL_ARITHMETIC(<<, TREFOIL_SHL)
    TREFOIL_ARITHMETIC(>>, TREFOIL_SHR)
    TREFOIL_OPERATOR(==, TREFOIL_EQ, bool)
    TREFOIL_OPERATOR(!=, TREFOIL_NE, bool)
    TREFOIL_OPERATOR(<, TREFOIL_LT, bool)
    TREFOIL_OPERATOR(<=, TREFOIL_LE, bool)
    TREFOIL_OPERATOR(>, TREFOIL_GT, bool)
    TREFOIL_OPERATOR(>=, TREFOIL_GE, bool)
    friend Array operator-(const Operand &x) { return x.array.template derive<T>(x.here, TREFOIL_NEG); }
    friend Array operator~(const Operand &x) { return x.array.template derive<T>(x.here, TREFOIL_NOT); }
    friend Array<bool> operator!(const Operand &x) { return apply<bool>(TREFOIL_EQ, x, Operand(T(), x.here)); }

    TREFOIL_UNARY(abs, TREFOIL_ABS, T)
    TREFOIL_UNARY(signum, TREFOIL_SIGNUM, T)
    TREFOIL_UNARY(count_ones, TREFOIL_COUNT_ONES, T)
    TREFOIL_UNARY(leading_zeros, TREFOIL_LEADING_ZEROS, T)
    TREFOIL_UNARY(trailing_zeros, TREFOIL_TRAILING_ZEROS, T)
    TREFOIL_UNARY(sqrt, TREFOIL_SQRT, T)
    TREFOIL_UNARY(cbrt, TREFOIL_CBRT, T)
    TREFOIL_UNARY(recip, TREFOIL_RECIP, T)
    TREFOIL_UNARY(floor, TREFOIL_FLOOR, T)
    TREFOIL_UNARY(ceil, TREFOIL_CEIL, T)
    TREFOIL_UNARY(trunc, TREFOIL_TRUNC, T)
    TREFOIL_UNARY(round, TREFOIL_ROUND, T)
    TREFOIL_UNARY(round_ties_even, TREFOIL_ROUND_TIES_EVEN, T)
    TREFOIL_UNARY(fract, TREFOIL_FRACT, T)
    TREFOIL_UNARY(to_degrees, TREFOIL_TO_DEGREES, T)
    TREFOIL_UNARY(to_radians, TREFOIL_TO_RADIANS, T)
    TREFOIL_UNARY(exp, TREFOIL_EXP, T)
    TREFOIL_UNARY(exp2, TREFOIL_EXP2, T)
    TREFOIL_UNARY(exp_m1, TREFOIL_EXP_M1, T)
    TREFOIL_UNARY(ln, TREFOIL_LN, T)
    TREFOIL_UNARY(ln_1p, TREFOIL_LN_1P, T)
    TREFOIL_UNARY(log2, TREFOIL_LOG2, T)
    TREFOIL_UNARY(log10, TREFOIL_LOG10, T)
    TREFOIL_UNARY(sin, TREFOIL_SIN, T)
    TREFOIL_UNARY(cos, TREFOIL_COS, T)
    TREFOIL_UNARY(tan, TREFOIL_TAN, T)
    TREFOIL_UNARY(asin, TREFOIL_ASIN, T)
    TREFOIL_UNARY(acos, TREFOIL_ACOS, T)
    TREFOIL_UNARY(atan, TREFOIL_ATAN, T)
    TREFOIL_UNARY(sinh, TREFOIL_SINH, T)
    TREFOIL_UNARY(cosh, TREFOIL_COSH, T)
    TREFOIL_UNARY(tanh, TREFOIL_TANH, T)
    TREFOIL_UNARY(asinh, TREFOIL_ASINH, T)
    TREFOIL_UNARY(acosh, TREFOIL_ACOSH, T)
    TREFOIL_UNARY(atanh, TREFOIL_ATANH, T)
    TREFOIL_UNARY(is_nan, TREFOIL_IS_NAN, bool)
    TREFOIL_UNARY(is_finite, TREFOIL_IS_FINITE, bool)
    TREFOIL_UNARY(is_infinite, TREFOIL_IS_INFINITE, bool)
    TREFOIL_BINARY(minimum, TREFOIL_MINIMUM)
    TREFOIL_BINARY(maximum, TREFOIL_MAXIMUM)
    TREFOIL_BINARY(div_euclid, TREFOIL_DIV_EUCLID)
    TREFOIL_BINARY(rem_euclid, TREFOIL_REM_EUCLID)
    TREFOIL_BINARY(powf, TREFOIL_POWF)
    TREFOIL_BINARY(log, TREFOIL_LOG)
    TREFOIL_BINARY(atan2, TREFOIL_ATAN2)
    TREFOIL_BINARY(hypot, TREFOIL_HYPOT)
    TREFOIL_BINARY(copysign, TREFOIL_COPYSIGN)

    Array clamp(const Operand &low, const Operand &high) const { return choose(TREFOIL_CLAMP, low, high); }
    Array mul_add(const Operand &factor, const Operand &term) const { return choose(TREFOIL_MUL_ADD, factor, term); }
    // Of a condition. Between two scalars, name the type: `select<float>(1, 0)`.
    template <class U>
    Array<U> select(const Array<U> &yes, const typename detail::Identity<detail::Operand<U>>::type &no) const {
        return choose(TREFOIL_SELECT, detail::Operand<U>(yes, no.here), no);
    }
    template <class U, class S, class = std::enable_if_t<std::is_arithmetic_v<S> && !detail::drops_fraction<S, U>>>
    Array<U> select(S yes, const Array<U> &no, Here here = Here()) const {
        return select(Array<U>(static_cast<U>(yes), here), {no, here});
    }
    template <class U, class = std::enable_if_t<std::is_arithmetic_v<U>>>
    Array<U> select(U yes, U no, Here here = Here()) const {
        return select(Array<U>(yes, here), {no, here});
    }
    template <class U> Array<U> cast(Here here = Here()) const {
        return then<U>(here, trefoil_array_cast, detail::type_of<U>());
    }
    template <class Int, class = std::enable_if_t<std::is_integral_v<Int>>>
    Array pow(Int exponent, Here here = Here()) const {
        return then<T>(here, trefoil_array_pow, static_cast<int64_t>(exponent));
    }

    Array reshape(const Shape &to, Here here = Here()) const {
        return then<T>(here, trefoil_array_reshape, to.data(), to.size());
    }
    Array broadcast(const Shape &to, Here here = Here()) const {
        return then<T>(here, trefoil_array_broadcast, to.data(), to.size());
    }
    Array transpose(Here here = Here()) const { return then<T>(here, trefoil_array_transpose); }
    Array permute(const Shape &axes, Here here = Here()) const {
        return then<T>(here, trefoil_array_permute, axes.data(), axes.size());
    }
    Array reverse(size_t axis, Here here = Here()) const { return then<T>(here, trefoil_array_reverse, axis); }
    Array stretch(const Shape &by, Here here = Here()) const {
        return then<T>(here, trefoil_array_stretch, by.data(), by.size());
    }
    Array section(std::initializer_list<Span> spans, Here here = Here()) const {
        return section(std::vector<trefoil_span>(spans.begin(), spans.end()), here);
    }
    Array section(const std::vector<trefoil_span> &spans, Here here = Here()) const {
        return then<T>(here, trefoil_array_section, spans.data(), spans.size());
    }
    Array shift(const std::vector<ptrdiff_t> &by, detail::Beyond<T> edge, Here here = Here()) const {
        return then<T>(here, trefoil_array_shift, by.data(), by.size(), edge.kind, &edge.fill);
    }
    Array pad(const std::vector<trefoil_padding> &widths, detail::Beyond<T> edge, Here here = Here()) const {
        return then<T>(here, trefoil_array_pad, widths.data(), widths.size(), edge.kind, &edge.fill);
    }
    template <class Int> Array gather(const Array<Int> &positions, size_t axis = 0, Here here = Here()) const {
        return then<T>(here, trefoil_array_gather, axis, positions.handle());
    }

    TREFOIL_REDUCTION(sum, TREFOIL_SUM, T)
    TREFOIL_REDUCTION(product, TREFOIL_PRODUCT, T)
    TREFOIL_REDUCTION(min, TREFOIL_MIN, T)
    TREFOIL_REDUCTION(max, TREFOIL_MAX, T)
    TREFOIL_REDUCTION(any, TREFOIL_ANY, bool)
    TREFOIL_REDUCTION(all, TREFOIL_ALL, bool)
    TREFOIL_REDUCTION(argmin, TREFOIL_ARGMIN, uint64_t)
    TREFOIL_REDUCTION(argmax, TREFOIL_ARGMAX, uint64_t)
    Array scan(size_t axis, trefoil_reduction by, Here here = Here()) const {
        return then<T>(here, trefoil_array_scan, axis, by);
    }
    Array inner(const Array &other, Here here = Here()) const {
        return then<T>(here, trefoil_array_inner, other.handle());
    }
    Array outer(const Array &other, Here here = Here()) const {
        return then<T>(here, trefoil_array_outer, other.handle());
    }

private:
    explicit Array(std::shared_ptr<trefoil_array> handle) : handle_(std::move(handle)) {}

    template <class U, class Function, class... Arguments>
    Array<U> then(Here here, Function function, Arguments... arguments) const {
        return detail::build<U>(here, function, handle(), arguments...);
    }
    template <class U> Array<U> derive(Here here, trefoil_op op) const {
        return detail::build<U>(here, trefoil_array_unary, op, handle());
    }
    template <class U> static Array<U> apply(trefoil_op op, const Operand &a, const Operand &b) {
        return detail::build<U>(a.here, trefoil_array_binary, op, a.array.handle(), b.array.handle());
    }
    template <class U> Array<U> choose(trefoil_op op, const detail::Operand<U> &b, const detail::Operand<U> &c) const {
        return detail::build<U>(b.here, trefoil_array_ternary, op, handle(), b.array.handle(), c.array.handle());
    }

    std::shared_ptr<trefoil_array> handle_;
};

#undef TREFOIL_OPERATOR
#undef TREFOIL_ARITHMETIC
#undef TREFOIL_UNARY
#undef TREFOIL_BINARY
#undef TREFOIL_REDUCTION

// Several arrays to compute at once, so that what they share is computed once.
class Evaluation {
public:
    // The destination is a buffer, a contiguous container or a scalar, and must outlast `run`.
    template <class T, class Destination> Evaluation &write(const Array<T> &array, Destination &destination) {
        static_assert(!detail::is_read_only<Destination>, "the destination is written");
        arrays_.push_back(detail::make<trefoil_array>(detail::Here(), trefoil_array_clone, array.handle()));
        results_.push_back(detail::describe(destination));
        return *this;
    }
    void run(const Device &device, detail::Here here = detail::Here()) const {
        std::vector<const trefoil_array *> handles;
        for (const auto &array : arrays_) handles.push_back(array.get());
        detail::call(here, trefoil_array_evaluate, device.handle(), handles.data(), results_.data(), handles.size());
    }

private:
    std::vector<std::unique_ptr<trefoil_array, detail::Free>> arrays_;
    std::vector<trefoil_data> results_;
};

// A function from `.tir` text. Copies share it.
class Program {
    using Here = detail::Here;

public:
    static Program load(const std::string &path, const std::string &function, Here here = Here()) {
        return Program(detail::make<trefoil_program>(here, trefoil_program_load, path.c_str(), function.c_str()));
    }
    static Program parse(const std::string &source, const std::string &function, Here here = Here()) {
        return Program(detail::make<trefoil_program>(here, trefoil_program_parse, source.c_str(), function.c_str()));
    }

    // Arguments are scalars of just the parameters' types, buffers and contiguous containers.
    // `Result` is the type of the one value that the function returns, if it does.
    template <class Result = void, class... Arguments>
    Result run(const Device &device, Arguments &&...arguments) const {
        const std::vector<trefoil_data> given{detail::describe(arguments)...};
        const std::vector<bool> is_const{detail::is_read_only<std::remove_reference_t<Arguments>>...};
        for (size_t nth = 0; nth < given.size(); nth++) {
            if (is_const[nth] && trefoil_program_writes(handle(), nth)) {
                throw Error(TREFOIL_ERROR_INVALID,
                            ("arguments[" + std::to_string(nth) + "] is written, but const").c_str());
            }
        }
        if constexpr (std::is_void_v<Result>) {
            detail::check(trefoil_program_run(device.handle(), handle(), given.data(), given.size(), nullptr, 0));
        } else {
            Result value{};
            const trefoil_data result{detail::type_of<Result>(), &value, 1, nullptr};
            detail::check(trefoil_program_run(device.handle(), handle(), given.data(), given.size(), &result, 1));
            return value;
        }
    }
    const trefoil_program *handle() const noexcept { return handle_.get(); }

private:
    explicit Program(std::shared_ptr<trefoil_program> handle) : handle_(std::move(handle)) {}
    std::shared_ptr<trefoil_program> handle_;
};

} // namespace trefoil

#endif
