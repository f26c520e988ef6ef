//! Exits with the bytes that `shim.wat` noted as it was made, or with 100 and the trap.
#![no_std]

mod shim {
    include!("bindings.rs");
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

impl shim::Host for usize {
    fn note(&mut self, text: &str) -> Result<(), shim::Trap> {
        *self += text.len();
        Ok(())
    }
}

static mut RAM: [u64; shim::INSTANCE_SIZE.div_ceil(8)] = [0; _];

#[unsafe(no_mangle)]
extern "C" fn main() -> usize {
    let mut noted = 0;
    match shim::Instance::new(unsafe { &mut *&raw mut RAM }, &mut noted, 1024, 0) {
        Ok(_) => noted,
        Err(shim::Error::Trap(trap)) => 100 + trap as usize,
        Err(_) => 100,
    }
}
