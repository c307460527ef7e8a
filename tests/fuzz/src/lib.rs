//! What must hold of each parser, whatever it is given.
//!
//! `cargo xtask fuzz` has libFuzzer look for an input that breaks a [`Target`]. `tests/parsers` only
//! runs each target on its seeds, and on the files in `regressions/<target>/`, which once broke it.

mod live;
pub mod mangle;
mod pieces;
pub mod rows;
mod runtime;
mod targets;
pub mod turns;

use anyhow::Result;
pub use targets::TARGETS;

pub struct Target {
    pub name: &'static str,
    /// Sound inputs to start from.
    pub seeds: fn() -> Result<Vec<Vec<u8>>>,
    /// Returns whether the parser made anything of the input. Fails if a property does not hold.
    pub check: fn(&[u8]) -> Result<bool>,
}
