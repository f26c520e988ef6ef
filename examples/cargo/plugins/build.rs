//! Links the plug-ins that `run` has compiled into the folder `PLUGINS`.

fn main() {
    let plugins = std::env::var("PLUGINS").expect("./run builds the plug-ins, and sets PLUGINS");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rerun-if-env-changed=PLUGINS");
    for name in ["primes", "median"] {
        println!("cargo::rustc-link-arg={plugins}/{name}.o");
        println!("cargo::rerun-if-changed={plugins}/{name}.o");
    }
}
