//! The receipt format and its offline verification.
