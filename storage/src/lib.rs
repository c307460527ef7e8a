//! The store and the evidence files.
