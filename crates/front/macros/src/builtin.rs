//! The names that `trefoil-rust` gives a meaning to. Knowing them here makes any other a compile error.

use proc_macro2::{Literal, Span};
use syn::{Ident, ext::IdentExt};

const NUMBER_METHODS: &str = "abs signum is_positive is_negative pow rem_euclid div_euclid div_ceil \
    midpoint abs_diff unsigned_abs is_multiple_of next_multiple_of isqrt ilog2 ilog10 is_power_of_two \
    next_power_of_two count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones rotate_left \
    rotate_right swap_bytes reverse_bits to_be to_le to_le_bytes to_be_bytes to_ne_bytes cast_signed cast_unsigned \
    unbounded_shl unbounded_shr \
    sqrt floor ceil trunc round round_ties_even fract recip copysign mul_add powi powf exp exp2 exp_m1 ln ln_1p log \
    log2 log10 cbrt hypot sin cos tan asin acos atan atan2 sin_cos sinh cosh tanh asinh acosh atanh to_degrees \
    to_radians to_bits is_nan is_finite is_infinite is_normal is_subnormal is_sign_positive is_sign_negative \
    total_cmp next_up next_down then then_some \
    ilog checked_ilog checked_ilog2 checked_ilog10 checked_isqrt checked_next_power_of_two checked_next_multiple_of \
    is_ascii is_ascii_alphabetic is_ascii_alphanumeric is_ascii_control is_ascii_digit is_ascii_graphic \
    is_ascii_hexdigit is_ascii_lowercase is_ascii_punctuation is_ascii_uppercase is_ascii_whitespace \
    to_ascii_lowercase to_ascii_uppercase";

const OVERFLOW_MODES: &str = "wrapping_ checked_ overflowing_ saturating_";
const OVERFLOWING: &str =
    "add sub mul div rem neg abs pow shl shr add_signed add_unsigned sub_unsigned div_euclid rem_euclid";

const OTHER_METHODS: &str = "clone eq ne lt le gt ge cmp partial_cmp min max clamp \
    is_eq is_ne is_lt is_le is_gt is_ge reverse copy_within \
    then_with len is_empty get get_mut first first_mut last last_mut swap fill copy_from_slice clone_from_slice \
    split_at split_at_mut split_first split_last contains to_vec as_slice as_mut_slice iter iter_mut into_iter chunks \
    chunks_mut chunks_exact chunks_exact_mut windows \
    map filter filter_map flat_map flatten chain take_while skip_while enumerate zip rev skip take step_by copied \
    cloned fold reduce for_each count next any all position find find_map min_by max_by min_by_key max_by_key \
    is_some is_none is_some_and is_none_or unwrap expect unwrap_or unwrap_or_else unwrap_or_default map_or \
    map_or_else and_then and or or_else as_ref as_mut replace try_from try_into ok is_ok is_err";

/// Those whose result's type does not follow from their arguments'.
const TYPED: &str = "from into sum product from_bits from_le_bytes from_be_bytes from_ne_bytes from_be from_le \
    from_fn to_le_bytes to_be_bytes to_ne_bytes map";

/// The casts of `Float` and `Int`. No number has them of its own, so they are found through twins.
const CASTS: &str = "from_f32 from_f64 from_i32 from_i64 from_u32 from_u64 from_usize \
    to_f32 to_f64 to_i32 to_i64 to_u32 to_u64 to_usize";

const PRIMITIVES: &str = "bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64";
const STD_OWNERS: &str =
    "Float Int Ord PartialOrd PartialEq Clone From Into TryFrom TryInto Iterator IntoIterator Option";

/// Whether `word` is among the words of `list`.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Whether some built-in type has this method or associated function.
pub fn is_method(name: &str) -> bool {
    is_number_method(name) || [OTHER_METHODS, TYPED, CASTS].iter().any(|list| among(list, name))
}

/// Whether numbers have this method of their own, and no trait of the standard library has it.
pub fn is_number_method(name: &str) -> bool {
    let mut unprefixed = OVERFLOW_MODES.split(' ').filter_map(|mode| name.strip_prefix(mode));
    among(NUMBER_METHODS, name) || unprefixed.any(|rest| among(OVERFLOWING, rest))
}

/// Whether `Float` and `Int` have a cast of this name.
pub fn is_cast(name: &str) -> bool {
    among(CASTS, name)
}

/// Whether lowering needs to be told the type of the result.
pub fn needs_result_type(name: &str) -> bool {
    among(TYPED, name) || is_cast(name)
}

/// Whether this is a primitive type that kernels have.
pub fn is_primitive(name: &str) -> bool {
    among(PRIMITIVES, name)
}

/// Whether all that follows `name::` is built in.
pub fn is_owner(name: &str) -> bool {
    is_primitive(name) || among(STD_OWNERS, name)
}

/// Whether `core` has a supported free function with this name and number of arguments.
pub fn is_function(name: &str, arguments: usize) -> bool {
    matches!(
        (name, arguments),
        ("min" | "max" | "swap" | "replace" | "zip", 2) | ("take" | "drop" | "from_fn", 1)
    )
}

/// How many parameters the function has that a built-in method takes as its last argument.
pub fn callback_arity(name: &str) -> Option<usize> {
    const ONE: &str = "map filter filter_map flat_map take_while skip_while for_each any all position find find_map \
        min_by_key max_by_key is_some_and is_none_or map_or map_or_else and_then from_fn";
    if among("fold reduce min_by max_by", name) { Some(2) } else { among(ONE, name).then_some(1) }
}

/// The method of an operator's trait, such as `add_assign` for `AddAssign`.
pub fn operator_method(trait_name: &str) -> Option<String> {
    let (base, suffix) = trait_name.strip_suffix("Assign").map_or((trait_name, ""), |base| (base, "_assign"));
    among("Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not From", base)
        .then(|| base.to_lowercase() + suffix)
}

/// A name as a number, which can be the argument of a trait. The hash is FNV-1a.
pub fn key(name: &str) -> Literal {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Literal::u64_unsuffixed(name.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// The hidden twin of a method: it has the same parameters, and also returns the description.
pub fn twin(name: &Ident) -> Ident {
    Ident::new(&format!("__kernel_{}", name.unraw()), name.span())
}

/// A variable that the user's code cannot see.
pub fn private(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
