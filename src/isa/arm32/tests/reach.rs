//! The limit of a conditional branch on Thumb-2, which is too far to sweep with running code.

use super::*;

const LIMIT: usize = 1 << 20;
/// The size of an IT block with four wide instructions.
const STEP: usize = 18;

/// A branch forwards over `bytes` of padding, and one back over it.
fn branches_over(arm: &Arm, bytes: usize) -> Function {
    let reg = PhysReg::int(0).into();
    let wide = Inst::Unary { op: UnaryOp::Clz, dst: reg, src: reg };
    let step = Inst::IfThen { code: Code::Eq, then: 4, insts: vec![wide; 4].into() };
    let nop = Inst::Control { op: Control::Nop };
    let block = |insts: Vec<Inst>, succs: &[u32]| BlockData {
        items: insts.into_iter().map(Item::from).collect(),
        exit: if succs.is_empty() {
            Exit::Leave
        } else {
            Exit::Branch(Cond::Flags { code: Code::Ne })
        },
        succs: succs.iter().copied().map(Block::from_u32).collect(),
        ..BlockData::default()
    };
    let padding = [vec![step; bytes / STEP], vec![nop.clone(); bytes % STEP / 2]].concat();
    function_of(arm, [block(vec![], &[2, 1]), block(padding, &[1, 2]), block(vec![nop], &[])])
}

#[test]
fn branches_grow_at_a_mebibyte() {
    let triple = "thumbv7m-none-eabi";
    let flags = settings::Flags::new(settings::builder());
    let target = crate::lookup_by_name(triple).unwrap().finish(flags).unwrap();
    let arm = Arm::new(&target, false);
    // A branch takes four bytes within its reach and six beyond it.
    for (short_by, branch_bytes) in [(6, 4 + 4), (4, 6 + 4), (2, 6 + 6)] {
        let func = branches_over(&arm, LIMIT - short_by);
        let code = crate::layout::run(&arm, &func, true).unwrap();
        assert_eq!(code.bytes.len(), LIMIT - short_by + branch_bytes + 2);
        let text = code.listing.unwrap().render(".L", |_| unreachable!("it names no symbol"));
        assert!(code.bytes == assemble(triple, "cortex-m3", &text), "{short_by} bytes short");
    }
}
