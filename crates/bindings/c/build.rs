//! Names the library as it is installed. It must stay loaded, since threads and drivers lead into it.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete,-soname,libtrefoil.so.1");
    }
}
