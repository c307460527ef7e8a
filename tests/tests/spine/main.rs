//! The coordinator, its store and the carrier shell, through the real binary on the test host.

mod asking;
mod attachments;
mod bindings;
mod crashes;
mod evidence;
mod frames_and_notes;
mod live;
mod refusals;
mod rig;
mod steering;
mod waiting;
mod wake_ups;
