//! Spares PoCL 3.1 the reading of `opencl-c.h`, which takes four fifths of the time to compile a small kernel.
//!
//! That header is left out by defining its guard, and the little that the writer uses is declared instead.

/// What to add to the options of `clBuildProgram`, for groups of this many threads.
///
/// Its optimiser gets some kernels with barriers wrong. Only tests give a processor groups of several
/// threads, and they gain by the quicker build too.
pub fn options(threads: u32) -> &'static str {
    if threads > 1 { " -D_OPENCL_H_ -cl-opt-disable" } else { " -D_OPENCL_H_" }
}

/// Goes before the program.
pub const DECLARATIONS: &str = "\
typedef unsigned char uchar; typedef unsigned short ushort; typedef unsigned int uint; typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
#define VECTORS(T) typedef T T##2 __attribute__((ext_vector_type(2))), T##4 __attribute__((ext_vector_type(4)));
VECTORS(int) VECTORS(uint) VECTORS(long) VECTORS(ulong) VECTORS(float) VECTORS(double)
#define as_char(x) __builtin_astype((x), char)
#define as_uchar(x) __builtin_astype((x), uchar)
#define as_short(x) __builtin_astype((x), short)
#define as_ushort(x) __builtin_astype((x), ushort)
#define as_int(x) __builtin_astype((x), int)
#define as_uint(x) __builtin_astype((x), uint)
#define as_long(x) __builtin_astype((x), long)
#define as_ulong(x) __builtin_astype((x), ulong)
#define as_float(x) __builtin_astype((x), float)
#define as_double(x) __builtin_astype((x), double)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2

#define BUILT_IN __attribute__((overloadable))
#define PURE BUILT_IN __attribute__((const))
size_t PURE get_group_id(uint), PURE get_local_id(uint);
void BUILT_IN __attribute__((convergent)) barrier(uint);

#define FLOAT(T) T PURE sqrt(T), PURE floor(T), PURE ceil(T), PURE trunc(T), PURE rint(T), PURE fabs(T), PURE fma(T, T, T);
FLOAT(float) FLOAT(double)
float PURE native_recip(float), PURE native_rsqrt(float), PURE native_sqrt(float), PURE native_exp2(float),
    PURE native_log2(float), PURE native_sin(float), PURE native_cos(float);

#define UPDATE(name, T, space) T BUILT_IN name(volatile space T *, T);
#define ATOMICS(prefix, T, space) \\
    UPDATE(prefix##_add, T, space) UPDATE(prefix##_min, T, space) UPDATE(prefix##_max, T, space) \\
    UPDATE(prefix##_and, T, space) UPDATE(prefix##_or, T, space) UPDATE(prefix##_xor, T, space) \\
    T BUILT_IN prefix##_cmpxchg(volatile space T *, T, T);
#define INTEGER(prefix, T) \\
    T PURE popcount(T), PURE clz(T), PURE mul_hi(T, T); ATOMICS(prefix, T, __global) ATOMICS(prefix, T, __local)
INTEGER(atomic, int) INTEGER(atomic, uint) INTEGER(atom, long) INTEGER(atom, ulong)
#line 1
";
