//! The coordinator, its store and the carrier shell, through the real binary on the test host.

mod asking;
mod crashes;
mod evidence;
mod refusals;
mod rig;
mod steering;
mod waiting;
