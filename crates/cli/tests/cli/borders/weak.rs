//! Symbols that may be absent, or replaced by the linker.

use super::{Project, input};

#[test]
fn an_absent_function_may_be_called_often() {
    for triple in ["thumbv6m-none-eabi", "thumbv7em-none-eabihf"] {
        let project = Project::new(triple);
        project.ir("main.c", &input("weak-called-often.c"), "-O2");
        project.exits_with(0, &["main"], "main.o");
    }
}
