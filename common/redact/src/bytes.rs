//! Small questions about a run of bytes.

/// How many bytes at the start of `bytes` pass `test`.
pub(crate) fn run(bytes: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|b| test(b)).count()
}

/// How many bytes at the end of `bytes` pass `test`.
pub(crate) fn run_back(bytes: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().rev().take_while(|b| test(b)).count()
}

/// Whether `value` is one word that mixes letters with digits or a password's symbols.
pub(crate) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_alphabetic)
        && value.iter().any(|b| b.is_ascii_digit() || b"@#$%^+".contains(b))
        && !value.contains(&b' ')
}
