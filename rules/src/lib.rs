//! Relay's vocabulary and rules, as a pure state machine.
