//! The manual: its commands run as they are written, its links resolve, and its glossary is whole.

mod glossary;
mod links;
mod page;
mod reader;
mod walks;
