//! ContextPacks, and importers for conversation histories.
