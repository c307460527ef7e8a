//! Carries messages through the hosts' own APIs.
