//! Loadable WebAssembly images. The checksum is put right, so that the fuzzer gets past it.

#![no_main]

use cranelift_mcu_wasm_loader::abi::{Header, MAGIC, VERSION};
use cranelift_mcu_wasm_loader::{Cpu, Image, checksum};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = Image::parse(input, Cpu::CORTEX_M4F);
    let mut bytes = input.to_vec();
    bytes.resize(bytes.len().max(Header::SIZE), 0);
    let set = |bytes: &mut [u8], field: Header, value: u32| {
        bytes[field.offset()..][..4].copy_from_slice(&value.to_le_bytes());
    };
    let length = bytes.len() as u32;
    bytes[..4].copy_from_slice(&MAGIC);
    set(&mut bytes, Header::Version, VERSION);
    set(&mut bytes, Header::Length, length);
    let sum = checksum(&bytes[Header::Length.offset()..]);
    set(&mut bytes, Header::Checksum, sum);
    if let Ok(image) = Image::parse(&bytes, Cpu(u32::MAX)) {
        let names = image.imports().map(|import| import.name).take(100);
        for name in names.chain(image.exports().map(|export| export.name).take(100)) {
            assert!(name.len() <= bytes.len());
        }
    }
});
