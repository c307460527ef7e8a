//! Runs the rules: lanes, routing, timers and the public API.
