//! What the tests need of the operating system, in a form that Linux and macOS both have.

use std::process::Command;

pub use scratch_postgres::own_loopback;

/// Whether `ps` lists the process as alive. An ended one stays listed until it is collected.
pub fn is_running(pid: impl ToString) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", pid.to_string().trim()]).output();
    let state = listed.expect("the tests need `ps`").stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}
