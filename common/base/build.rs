//! Stops a build for a system that is not Unix with one line, before hundreds of errors would.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_none() {
        println!("cargo::error=Relay runs on Linux and macOS. On Windows, install it inside WSL.");
    }
}
