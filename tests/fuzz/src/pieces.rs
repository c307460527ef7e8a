//! Choices that follow from the input, so that a file alone repeats a failure.

use fastrand::Rng;

pub fn random(input: &[u8]) -> Rng {
    let hash = |hash: u64, byte: &u8| hash.wrapping_mul(31).wrapping_add((*byte).into());
    Rng::with_seed(input.iter().fold(0, hash))
}

/// The input, cut in two places.
pub fn of(input: &[u8]) -> [&[u8]; 3] {
    let mut random = random(input);
    let (first, rest) = input.split_at(random.usize(..=input.len()));
    let (second, third) = rest.split_at(random.usize(..=rest.len()));
    [first, second, third]
}
