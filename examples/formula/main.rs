//! A small front end on cranelift-frontend, whose functions call C and are called by it.
//!
//! ```sh
//! cargo run --example formula -- thumbv7m-none-eabi examples/formula/shapes.txt shapes.o
//! arm-none-eabi-gcc -mcpu=cortex-m3 -c examples/formula/main.c
//! clif-mcu run main.o shapes.o --target thumbv7m-none-eabi
//! ```

mod compiler;

use std::{env, fs};

fn main() -> compiler::Result<()> {
    let [triple, input, output] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: formula TRIPLE INPUT OUTPUT".into());
    };
    Ok(fs::write(output, compiler::compile(triple, &fs::read_to_string(input)?)?)?)
}
