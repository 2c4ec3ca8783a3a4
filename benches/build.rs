//! Salsa's macros name a target that not every compiler knows. The warning for that can only be
//! allowed for a whole crate, so this declares the one name instead.

fn main() {
    println!(r#"cargo::rustc-check-cfg=cfg(target_os, values("qnx"))"#);
}
