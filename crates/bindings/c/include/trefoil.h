/* Trefoil's C interface, which docs/c.md explains. Generated from crates/bindings/c/src: do not edit.
 *
 * A function that can fail returns a trefoil_status, and trefoil_error_message says why. A handle comes through the
 * last parameter, is NULL after a failure, and is the caller's to free, in any order. Any number of threads may use
 * a handle at once, but a buffer that one writes is that thread's alone.
 */

#ifndef TREFOIL_H
#define TREFOIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended. After any error, the device goes on working.
typedef enum {
  TREFOIL_OK = 0,
  // A bad index, a failed division or an assertion, as the program ran.
  TREFOIL_ERROR_FAULT = 1,
  // One iteration of a parallel loop touches what another writes.
  TREFOIL_ERROR_RACE = 2,
  // The program uses something that Trefoil, or this device, does not take.
  TREFOIL_ERROR_UNSUPPORTED = 3,
  // A device, driver or library is missing.
  TREFOIL_ERROR_UNAVAILABLE = 4,
  TREFOIL_ERROR_OUT_OF_MEMORY = 5,
  // A mistake in the arguments, such as shapes or types that do not match, or a null pointer.
  TREFOIL_ERROR_INVALID = 6,
  // A defect in Trefoil itself.
  TREFOIL_ERROR_INTERNAL = 7,
} trefoil_status;

// One of a device's totals since it was opened.
typedef enum {
  TREFOIL_STAT_COMPILES = 601,
  TREFOIL_STAT_LAUNCHES = 602,
  TREFOIL_STAT_BYTES_TO_DEVICE = 603,
  TREFOIL_STAT_BYTES_TO_HOST = 604,
  TREFOIL_STAT_PEAK_BYTES = 605,
  TREFOIL_STAT_CYCLES = 606,
} trefoil_stat;

// The type of elements.
typedef enum {
  // One byte. Any but 0 is true.
  TREFOIL_BOOL = 1,
  TREFOIL_I8 = 2,
  TREFOIL_I16 = 3,
  TREFOIL_I32 = 4,
  TREFOIL_I64 = 5,
  TREFOIL_U8 = 6,
  TREFOIL_U16 = 7,
  TREFOIL_U32 = 8,
  TREFOIL_U64 = 9,
  TREFOIL_F32 = 10,
  TREFOIL_F64 = 11,
} trefoil_type;

// What lies beyond the ends of an axis: the nearest element, the other end, or a given value.
typedef enum {
  TREFOIL_EDGE_CLAMP = 501,
  TREFOIL_EDGE_WRAP = 502,
  TREFOIL_EDGE_CONSTANT = 503,
} trefoil_edge;

// An operation on corresponding elements, as docs/arrays.md defines it.
typedef enum {
  // For `trefoil_array_unary`.
  TREFOIL_NEG = 101,
  TREFOIL_NOT = 102,
  TREFOIL_ABS = 103,
  TREFOIL_SIGNUM = 104,
  TREFOIL_COUNT_ONES = 105,
  TREFOIL_LEADING_ZEROS = 106,
  TREFOIL_TRAILING_ZEROS = 107,
  TREFOIL_SQRT = 108,
  TREFOIL_CBRT = 109,
  TREFOIL_RECIP = 110,
  TREFOIL_FLOOR = 111,
  TREFOIL_CEIL = 112,
  TREFOIL_TRUNC = 113,
  TREFOIL_ROUND = 114,
  TREFOIL_ROUND_TIES_EVEN = 115,
  TREFOIL_FRACT = 116,
  TREFOIL_TO_DEGREES = 117,
  TREFOIL_TO_RADIANS = 118,
  TREFOIL_EXP = 119,
  TREFOIL_EXP2 = 120,
  TREFOIL_EXP_M1 = 121,
  TREFOIL_LN = 122,
  TREFOIL_LN_1P = 123,
  TREFOIL_LOG2 = 124,
  TREFOIL_LOG10 = 125,
  TREFOIL_SIN = 126,
  TREFOIL_COS = 127,
  TREFOIL_TAN = 128,
  TREFOIL_ASIN = 129,
  TREFOIL_ACOS = 130,
  TREFOIL_ATAN = 131,
  TREFOIL_SINH = 132,
  TREFOIL_COSH = 133,
  TREFOIL_TANH = 134,
  TREFOIL_ASINH = 135,
  TREFOIL_ACOSH = 136,
  TREFOIL_ATANH = 137,
  TREFOIL_IS_NAN = 138,
  TREFOIL_IS_FINITE = 139,
  TREFOIL_IS_INFINITE = 140,
  // For `trefoil_array_binary`.
  TREFOIL_ADD = 201,
  TREFOIL_SUB = 202,
  TREFOIL_MUL = 203,
  TREFOIL_DIV = 204,
  TREFOIL_REM = 205,
  TREFOIL_AND = 206,
  TREFOIL_OR = 207,
  TREFOIL_XOR = 208,
  TREFOIL_SHL = 209,
  TREFOIL_SHR = 210,
  TREFOIL_MINIMUM = 211,
  TREFOIL_MAXIMUM = 212,
  TREFOIL_EQ = 213,
  TREFOIL_NE = 214,
  TREFOIL_LT = 215,
  TREFOIL_LE = 216,
  TREFOIL_GT = 217,
  TREFOIL_GE = 218,
  TREFOIL_DIV_EUCLID = 219,
  TREFOIL_REM_EUCLID = 220,
  TREFOIL_POWF = 221,
  TREFOIL_LOG = 222,
  TREFOIL_ATAN2 = 223,
  TREFOIL_HYPOT = 224,
  TREFOIL_COPYSIGN = 225,
  // For `trefoil_array_ternary`.
  TREFOIL_SELECT = 301,
  TREFOIL_CLAMP = 302,
  TREFOIL_MUL_ADD = 303,
} trefoil_op;

// A way to combine elements. A position has the type `TREFOIL_U64`.
typedef enum {
  TREFOIL_SUM = 401,
  TREFOIL_PRODUCT = 402,
  TREFOIL_MIN = 403,
  TREFOIL_MAX = 404,
  TREFOIL_ANY = 405,
  TREFOIL_ALL = 406,
  TREFOIL_ARGMIN = 407,
  TREFOIL_ARGMAX = 408,
} trefoil_reduction;

// An array of any rank, which is computed only when its elements are asked for. It never changes, and does not
// need the handles that it was built from. See docs/arrays.md.
typedef struct trefoil_array trefoil_array;

// Elements of one type in a device's memory.
typedef struct trefoil_buffer trefoil_buffer;

// A place to run programs and to evaluate arrays.
typedef struct trefoil_device trefoil_device;

// A function of the IR, ready for any device. It keeps the code that devices make of it.
typedef struct trefoil_program trefoil_program;

// An argument or a result: `len` elements of a `type` at `host`, or else a whole `buffer`. A scalar is one element.
typedef struct {
  trefoil_type type;
  void *host;
  size_t len;
  // Unless it is NULL, the other fields are not read.
  trefoil_buffer *buffer;
} trefoil_data;

// Positions along an axis: every `step`th from `start` up to `end`. A negative step starts at `end - 1`, and goes down.
typedef struct {
  size_t start;
  // `SIZE_MAX` stands for the extent.
  size_t end;
  ptrdiff_t step;
} trefoil_span;

// How many elements to add before and after an axis.
typedef struct {
  size_t before;
  size_t after;
} trefoil_padding;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failed call failed, in UTF-8. The text lasts until its next failure.
const char *trefoil_error_message(void);

// Says where this thread's next call stands in the source, for the errors of that call and of the array that it
// builds. The macros at the end of this header do so for you.
void trefoil_locate(const char *file, uint32_t line);

// The library's version, such as "0.1.0". Later releases only add to the interface.
const char *trefoil_version(void);

// Opens the device that a string such as "auto" or "cuda,math=fast" names. See docs/devices.md.
trefoil_status trefoil_device_open(const char *name, trefoil_device **out);

// The device string of what was opened. It lasts as long as the handle.
const char *trefoil_device_name(const trefoil_device *device);

// Reads one of the device's totals.
trefoil_status trefoil_device_stat(const trefoil_device *device, trefoil_stat stat, uint64_t *out);

// Frees the handle, unless it is NULL. The device closes when its buffers have gone too.
void trefoil_device_free(trefoil_device *device);

// Makes a buffer of `len` elements: a copy of `data`, or zeros if that is NULL.
trefoil_status trefoil_buffer_new(const trefoil_device *device,
                                  trefoil_type type,
                                  const void *data,
                                  size_t len,
                                  trefoil_buffer **out);

// The number of elements, or 0 for NULL.
size_t trefoil_buffer_len(const trefoil_buffer *buffer);

// Copies `count` elements, from the position `first`, to `data`.
trefoil_status trefoil_buffer_read(const trefoil_buffer *buffer, size_t first, void *data, size_t count);

// Overwrites `count` elements, from the position `first`, with those of `data`.
trefoil_status trefoil_buffer_write(trefoil_buffer *buffer, size_t first, const void *data, size_t count);

// Frees the handle, unless it is NULL. The memory goes when no array refers to it.
void trefoil_buffer_free(trefoil_buffer *buffer);

// An array with a copy of the elements at `data`, which lie row by row.
trefoil_status trefoil_array_from_host(trefoil_type type,
                                       const void *data,
                                       const size_t *shape,
                                       size_t rank,
                                       trefoil_array **out);

// The same without a copy. Each evaluation reads `data` anew, so that must be valid then, and not be written meanwhile.
trefoil_status trefoil_array_borrow(trefoil_type type,
                                    const void *data,
                                    const size_t *shape,
                                    size_t rank,
                                    trefoil_array **out);

// An array of rank 1 with what the buffer holds now, without a copy. If the buffer is written while an array refers
// to its memory, it first moves to a copy on its device.
trefoil_status trefoil_array_from_buffer(const trefoil_buffer *buffer, trefoil_array **out);

// An array of rank 0, with the element at `value`.
trefoil_status trefoil_array_scalar(trefoil_type type, const void *value, trefoil_array **out);

// The numbers from 0 up to `len`.
trefoil_status trefoil_array_range(trefoil_type type, size_t len, trefoil_array **out);

// Another handle to the same array.
trefoil_status trefoil_array_clone(const trefoil_array *array, trefoil_array **out);

// Reads the type of the elements.
trefoil_status trefoil_array_type(const trefoil_array *array, trefoil_type *out);

// The number of axes, or 0 for NULL.
size_t trefoil_array_rank(const trefoil_array *array);

// The extent of each axis. They last as long as the handle.
const size_t *trefoil_array_shape(const trefoil_array *array);

// The number of elements, or 0 for NULL.
size_t trefoil_array_len(const trefoil_array *array);

// Frees the handle, unless it is NULL.
void trefoil_array_free(trefoil_array *array);

// Computes the elements into `data`, row by row. `len` must be their number.
trefoil_status trefoil_array_read(const trefoil_device *device, const trefoil_array *array, void *data, size_t len);

// Computes the elements, and leaves them on the device. Expressions that use the result start from there.
trefoil_status trefoil_array_eval(const trefoil_device *device, const trefoil_array *array, trefoil_array **out);

// Computes the elements into a new buffer, row by row.
trefoil_status trefoil_array_to_buffer(const trefoil_device *device, const trefoil_array *array, trefoil_buffer **out);

// Computes `count` arrays at once, each into its result. What they share is computed once.
trefoil_status trefoil_array_evaluate(const trefoil_device *device,
                                      const trefoil_array *const *arrays,
                                      const trefoil_data *results,
                                      size_t count);

// The same elements, row by row, in another shape.
trefoil_status trefoil_array_reshape(const trefoil_array *array, const size_t *shape, size_t rank, trefoil_array **out);

// Repeats the array along its axes of extent 1, and along new axes in front.
trefoil_status trefoil_array_broadcast(const trefoil_array *array,
                                       const size_t *shape,
                                       size_t rank,
                                       trefoil_array **out);

// The array with its axes in the opposite order.
trefoil_status trefoil_array_transpose(const trefoil_array *array, trefoil_array **out);

// The array whose axis `n` is this one's axis `axes[n]`.
trefoil_status trefoil_array_permute(const trefoil_array *array, const size_t *axes, size_t rank, trefoil_array **out);

// The elements within a span on each axis.
trefoil_status trefoil_array_section(const trefoil_array *array,
                                     const trefoil_span *spans,
                                     size_t rank,
                                     trefoil_array **out);

// The elements in the opposite order along an axis.
trefoil_status trefoil_array_reverse(const trefoil_array *array, size_t axis, trefoil_array **out);

// Moves the elements up each axis: element `i` of the result is element `i - offset`. Only `TREFOIL_EDGE_CONSTANT`
// reads the element at `fill`.
trefoil_status trefoil_array_shift(const trefoil_array *array,
                                   const ptrdiff_t *offsets,
                                   size_t rank,
                                   trefoil_edge edge,
                                   const void *fill,
                                   trefoil_array **out);

// Adds elements before and after each axis.
trefoil_status trefoil_array_pad(const trefoil_array *array,
                                 const trefoil_padding *widths,
                                 size_t rank,
                                 trefoil_edge edge,
                                 const void *fill,
                                 trefoil_array **out);

// Repeats each element so many times along each axis.
trefoil_status trefoil_array_stretch(const trefoil_array *array,
                                     const size_t *factors,
                                     size_t rank,
                                     trefoil_array **out);

// The arrays one after another along an axis.
trefoil_status trefoil_array_concat(const trefoil_array *const *parts, size_t count, size_t axis, trefoil_array **out);

// The elements at `positions` along an axis, whose place the axes of `positions` take. A position outside the axis
// is a fault.
trefoil_status trefoil_array_gather(const trefoil_array *array,
                                    size_t axis,
                                    const trefoil_array *positions,
                                    trefoil_array **out);

// Applies an operation to each element.
trefoil_status trefoil_array_unary(trefoil_op op, const trefoil_array *x, trefoil_array **out);

// Applies an operation to each pair of elements. The types must be equal, and the shapes broadcast as NumPy's do.
trefoil_status trefoil_array_binary(trefoil_op op, const trefoil_array *a, const trefoil_array *b, trefoil_array **out);

// The same for three: `select(condition, then, otherwise)`, `clamp(x, low, high)` or `mul_add(x, factor, term)`.
trefoil_status trefoil_array_ternary(trefoil_op op,
                                     const trefoil_array *a,
                                     const trefoil_array *b,
                                     const trefoil_array *c,
                                     trefoil_array **out);

// Converts each element. Integers wrap, and a float saturates into an integer.
trefoil_status trefoil_array_cast(const trefoil_array *array, trefoil_type type, trefoil_array **out);

// Each element to a whole power, which may be negative only for floats.
trefoil_status trefoil_array_pow(const trefoil_array *array, int64_t exponent, trefoil_array **out);

// Combines all elements into an array of rank 0.
trefoil_status trefoil_array_reduce(const trefoil_array *array, trefoil_reduction reduction, trefoil_array **out);

// Combines the elements along an axis, which the result lacks.
trefoil_status trefoil_array_reduce_axis(const trefoil_array *array,
                                         size_t axis,
                                         trefoil_reduction reduction,
                                         trefoil_array **out);

// The running results along an axis. Each includes its own element.
trefoil_status trefoil_array_scan(const trefoil_array *array,
                                  size_t axis,
                                  trefoil_reduction reduction,
                                  trefoil_array **out);

// The sums of products along `a`'s last axis and `b`'s first.
trefoil_status trefoil_array_inner(const trefoil_array *a, const trefoil_array *b, trefoil_array **out);

// The products of all pairs of elements, with `a`'s axes first.
trefoil_status trefoil_array_outer(const trefoil_array *a, const trefoil_array *b, trefoil_array **out);

// Reads a function from a `.tir` file. See docs/ir.md.
trefoil_status trefoil_program_load(const char *path, const char *function, trefoil_program **out);

// Reads a function from the text of a `.tir` file.
trefoil_status trefoil_program_parse(const char *source, const char *function, trefoil_program **out);

// Whether the function's parameter at this position, from 0, is an array that it may write.
bool trefoil_program_writes(const trefoil_program *program, size_t position);

// Runs the function, and waits for it. Only the arrays of `mut` parameters are written, and they may overlap no
// other argument. `results` has one scalar for each value that the function returns.
trefoil_status trefoil_program_run(const trefoil_device *device,
                                   const trefoil_program *program,
                                   const trefoil_data *arguments,
                                   size_t argument_count,
                                   const trefoil_data *results,
                                   size_t result_count);

// Frees the handle, unless it is NULL.
void trefoil_program_free(trefoil_program *program);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// These make errors name your line. A name in parentheses is the plain function.
static inline trefoil_status trefoil_array_from_host_at_(const char *file, uint32_t line,
    trefoil_type type, const void *data, const size_t *shape, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_from_host(type, data, shape, rank, out);
}
#define trefoil_array_from_host(...) trefoil_array_from_host_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_borrow_at_(const char *file, uint32_t line,
    trefoil_type type, const void *data, const size_t *shape, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_borrow(type, data, shape, rank, out);
}
#define trefoil_array_borrow(...) trefoil_array_borrow_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_from_buffer_at_(const char *file, uint32_t line,
    const trefoil_buffer *buffer, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_from_buffer(buffer, out);
}
#define trefoil_array_from_buffer(...) trefoil_array_from_buffer_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_scalar_at_(const char *file, uint32_t line,
    trefoil_type type, const void *value, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_scalar(type, value, out);
}
#define trefoil_array_scalar(...) trefoil_array_scalar_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_range_at_(const char *file, uint32_t line,
    trefoil_type type, size_t len, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_range(type, len, out);
}
#define trefoil_array_range(...) trefoil_array_range_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_clone_at_(const char *file, uint32_t line,
    const trefoil_array *array, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_clone(array, out);
}
#define trefoil_array_clone(...) trefoil_array_clone_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_type_at_(const char *file, uint32_t line,
    const trefoil_array *array, trefoil_type *out) {
  return trefoil_locate(file, line), trefoil_array_type(array, out);
}
#define trefoil_array_type(...) trefoil_array_type_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_read_at_(const char *file, uint32_t line,
    const trefoil_device *device, const trefoil_array *array, void *data, size_t len) {
  return trefoil_locate(file, line), trefoil_array_read(device, array, data, len);
}
#define trefoil_array_read(...) trefoil_array_read_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_eval_at_(const char *file, uint32_t line,
    const trefoil_device *device, const trefoil_array *array, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_eval(device, array, out);
}
#define trefoil_array_eval(...) trefoil_array_eval_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_to_buffer_at_(const char *file, uint32_t line,
    const trefoil_device *device, const trefoil_array *array, trefoil_buffer **out) {
  return trefoil_locate(file, line), trefoil_array_to_buffer(device, array, out);
}
#define trefoil_array_to_buffer(...) trefoil_array_to_buffer_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_evaluate_at_(const char *file, uint32_t line,
    const trefoil_device *device, const trefoil_array *const *arrays, const trefoil_data *results, size_t count) {
  return trefoil_locate(file, line), trefoil_array_evaluate(device, arrays, results, count);
}
#define trefoil_array_evaluate(...) trefoil_array_evaluate_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_reshape_at_(const char *file, uint32_t line,
    const trefoil_array *array, const size_t *shape, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_reshape(array, shape, rank, out);
}
#define trefoil_array_reshape(...) trefoil_array_reshape_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_broadcast_at_(const char *file, uint32_t line,
    const trefoil_array *array, const size_t *shape, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_broadcast(array, shape, rank, out);
}
#define trefoil_array_broadcast(...) trefoil_array_broadcast_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_transpose_at_(const char *file, uint32_t line,
    const trefoil_array *array, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_transpose(array, out);
}
#define trefoil_array_transpose(...) trefoil_array_transpose_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_permute_at_(const char *file, uint32_t line,
    const trefoil_array *array, const size_t *axes, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_permute(array, axes, rank, out);
}
#define trefoil_array_permute(...) trefoil_array_permute_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_section_at_(const char *file, uint32_t line,
    const trefoil_array *array, const trefoil_span *spans, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_section(array, spans, rank, out);
}
#define trefoil_array_section(...) trefoil_array_section_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_reverse_at_(const char *file, uint32_t line,
    const trefoil_array *array, size_t axis, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_reverse(array, axis, out);
}
#define trefoil_array_reverse(...) trefoil_array_reverse_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_shift_at_(const char *file, uint32_t line,
    const trefoil_array *array, const ptrdiff_t *offsets, size_t rank, trefoil_edge edge, const void *fill, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_shift(array, offsets, rank, edge, fill, out);
}
#define trefoil_array_shift(...) trefoil_array_shift_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_pad_at_(const char *file, uint32_t line,
    const trefoil_array *array, const trefoil_padding *widths, size_t rank, trefoil_edge edge, const void *fill, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_pad(array, widths, rank, edge, fill, out);
}
#define trefoil_array_pad(...) trefoil_array_pad_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_stretch_at_(const char *file, uint32_t line,
    const trefoil_array *array, const size_t *factors, size_t rank, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_stretch(array, factors, rank, out);
}
#define trefoil_array_stretch(...) trefoil_array_stretch_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_concat_at_(const char *file, uint32_t line,
    const trefoil_array *const *parts, size_t count, size_t axis, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_concat(parts, count, axis, out);
}
#define trefoil_array_concat(...) trefoil_array_concat_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_gather_at_(const char *file, uint32_t line,
    const trefoil_array *array, size_t axis, const trefoil_array *positions, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_gather(array, axis, positions, out);
}
#define trefoil_array_gather(...) trefoil_array_gather_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_unary_at_(const char *file, uint32_t line,
    trefoil_op op, const trefoil_array *x, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_unary(op, x, out);
}
#define trefoil_array_unary(...) trefoil_array_unary_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_binary_at_(const char *file, uint32_t line,
    trefoil_op op, const trefoil_array *a, const trefoil_array *b, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_binary(op, a, b, out);
}
#define trefoil_array_binary(...) trefoil_array_binary_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_ternary_at_(const char *file, uint32_t line,
    trefoil_op op, const trefoil_array *a, const trefoil_array *b, const trefoil_array *c, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_ternary(op, a, b, c, out);
}
#define trefoil_array_ternary(...) trefoil_array_ternary_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_cast_at_(const char *file, uint32_t line,
    const trefoil_array *array, trefoil_type type, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_cast(array, type, out);
}
#define trefoil_array_cast(...) trefoil_array_cast_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_pow_at_(const char *file, uint32_t line,
    const trefoil_array *array, int64_t exponent, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_pow(array, exponent, out);
}
#define trefoil_array_pow(...) trefoil_array_pow_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_reduce_at_(const char *file, uint32_t line,
    const trefoil_array *array, trefoil_reduction reduction, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_reduce(array, reduction, out);
}
#define trefoil_array_reduce(...) trefoil_array_reduce_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_reduce_axis_at_(const char *file, uint32_t line,
    const trefoil_array *array, size_t axis, trefoil_reduction reduction, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_reduce_axis(array, axis, reduction, out);
}
#define trefoil_array_reduce_axis(...) trefoil_array_reduce_axis_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_scan_at_(const char *file, uint32_t line,
    const trefoil_array *array, size_t axis, trefoil_reduction reduction, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_scan(array, axis, reduction, out);
}
#define trefoil_array_scan(...) trefoil_array_scan_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_inner_at_(const char *file, uint32_t line,
    const trefoil_array *a, const trefoil_array *b, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_inner(a, b, out);
}
#define trefoil_array_inner(...) trefoil_array_inner_at_(__FILE__, __LINE__, __VA_ARGS__)
static inline trefoil_status trefoil_array_outer_at_(const char *file, uint32_t line,
    const trefoil_array *a, const trefoil_array *b, trefoil_array **out) {
  return trefoil_locate(file, line), trefoil_array_outer(a, b, out);
}
#define trefoil_array_outer(...) trefoil_array_outer_at_(__FILE__, __LINE__, __VA_ARGS__)

#endif  /* TREFOIL_H */
