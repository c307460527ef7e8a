//! Several coordinators on one real PostgreSQL.

#![allow(clippy::unwrap_used)]

mod chaos;
mod erasing;
mod moving;
mod outage;
mod proxy;
mod rig;
mod setup;
mod sharing;
mod takeover;
mod wake_ups;
