//! The methods that take a `u8` for an ASCII character.

use crate::lowerer::Lowerer;
use trefoil_ir::{Binary, Compare, Value};

impl Lowerer {
    pub(super) fn ascii_method(&mut self, name: &str, byte: Value) -> Option<Value> {
        let (class, changes_case): (fn(&u8) -> bool, _) = match name {
            "is_ascii" => (u8::is_ascii, false),
            "is_ascii_alphabetic" => (u8::is_ascii_alphabetic, false),
            "is_ascii_alphanumeric" => (u8::is_ascii_alphanumeric, false),
            "is_ascii_control" => (u8::is_ascii_control, false),
            "is_ascii_digit" => (u8::is_ascii_digit, false),
            "is_ascii_graphic" => (u8::is_ascii_graphic, false),
            "is_ascii_hexdigit" => (u8::is_ascii_hexdigit, false),
            "is_ascii_lowercase" => (u8::is_ascii_lowercase, false),
            "is_ascii_punctuation" => (u8::is_ascii_punctuation, false),
            "is_ascii_uppercase" => (u8::is_ascii_uppercase, false),
            "is_ascii_whitespace" => (u8::is_ascii_whitespace, false),
            "to_ascii_lowercase" => (u8::is_ascii_uppercase, true),
            "to_ascii_uppercase" => (u8::is_ascii_lowercase, true),
            _ => return None,
        };
        let members = Vec::from_iter((0..=u8::MAX).filter(class));
        let is_member = members.chunk_by(|a, b| a + 1 == *b).fold(self.b.literal(false), |is_member, run| {
            let position = self.binary_int(Binary::Sub, byte, run[0].into());
            let is_in_run = self.compare_int(Compare::Lt, position, run.len() as i128);
            self.or(is_member, is_in_run)
        });
        if !changes_case {
            return Some(is_member);
        }
        let other_case = self.binary_int(Binary::Xor, byte, (b'a' ^ b'A').into());
        Some(self.select(is_member, other_case, byte))
    }
}
