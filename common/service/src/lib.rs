//! What every Relay service shares: settings, tokens, TLS, tracing, health and shutdown.
