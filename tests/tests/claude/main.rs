//! Relay on the real Claude Code. Only the model behind it is scripted.

mod conformance;
mod consulting;
mod crashes;
mod daily;
mod endings;
mod headless;
mod inbox;
mod manual;
mod rig;
mod rights;
mod terminal;
mod together;
