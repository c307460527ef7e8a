//! The client commands of the relay program.
