//! Relocations are applied as LLD applies them.

use crate::support::target;
use cranelift_mcu::code::{RelocError, RelocKind};
use cranelift_mcu_harness::toolchain::{Compiler, output, tool};
use cranelift_object::object::{File, Object, ObjectSection, RelocationFlags, elf};

const ORIGIN: u32 = 0x100_0000;

fn check(description: &str, instructions: &str, addresses: &[u32]) {
    let object = Compiler::Clang.assemble(&target(description), instructions).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.o"), &object).unwrap();
    let object = File::parse(&object[..]).unwrap();
    let text = object.section_by_name(".text").unwrap();
    assert_eq!(text.relocations().count(), instructions.matches("far").count());
    for address in addresses {
        let options = [format!("--defsym=far={address}"), format!("-Ttext={ORIGIN:#x}")];
        let image =
            output(tool("ld.lld-22").current_dir(&folder).args(options).args(["a.o", "-o", "-"]))
                .unwrap();
        let mut bytes = text.data().unwrap().to_vec();
        for (offset, relocation) in text.relocations() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { panic!() };
            let kind = RelocKind::from_elf(elf::EM_ARM, r_type).unwrap();
            let field = &mut bytes[offset as usize..];
            let addend = kind.stored_addend(field).unwrap();
            kind.apply(field, ORIGIN + offset as u32, address.wrapping_add_signed(addend)).unwrap();
        }
        let image = File::parse(&image[..]).unwrap();
        assert_eq!(bytes, image.section_by_name(".text").unwrap().data().unwrap(), "{address:#x}");
    }
}

#[test]
fn addresses() {
    let halves = "movw r1, :lower16:far+8; movt r1, :upper16:far+8; movw r9, :lower16:far-4; movt r9, :upper16:far-4; .long far+0x12345; .long far-.";
    let addresses = [0x2001_fff8, 0x8765_4321, 0xffff_0002];
    check("thumbv7m-none-eabi", halves, &addresses);
    check("armv7a-none-eabi", halves, &addresses);
    let bytes = "movs r2, #:upper8_15:far; adds r2, #:upper0_7:far; adds r2, #:lower8_15:far; adds r2, #:lower0_7:far";
    check("thumbv6m-none-eabi", bytes, &addresses);
}

#[test]
fn branches() {
    let addresses = [0x10, 0x55_5554, 0xaa_aaa8, 0xff_fff0, 0x140_0010, 0x180_0010, 0x1ff_fff0];
    check("thumbv7m-none-eabi", "bl far; b.w far; bl far+2", &addresses.map(|address| address | 1));
    check("armv7a-none-eabi", "bl far; b far; blne far+4", &addresses);
}

#[test]
fn what_does_not_fit_is_an_error() {
    let apply = |kind: RelocKind, address| kind.apply(&mut [0; 4], 0, address);
    assert_eq!(apply(RelocKind::ThumbCall, 0x100_0003), Ok(()));
    assert!(matches!(apply(RelocKind::ThumbCall, 0x100_0005), Err(RelocError::OutOfRange { .. })));
    assert_eq!(apply(RelocKind::Abs16, 0xffff), Ok(()));
    assert!(matches!(apply(RelocKind::Abs16, 0x1_0000), Err(RelocError::OutOfRange { .. })));
    assert_eq!(RelocKind::Abs32.apply(&mut [0; 3], 0, 0), Err(RelocError::Truncated));
}
