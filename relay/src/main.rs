//! Sends exact bytes once to an existing model conversation and proves the reply.

fn main() {}
