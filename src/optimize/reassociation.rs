//! Reassociates addresses so that their constant part is added last, where the access adds it for
//! nothing. It looks through single-use sums, shifts and products.
//! ```text
//! v2 = add v1, 3   =>  v2 = shl v1, 2
//! v3 = shl v2, 2       v3 = add v0, v2
//! v4 = add v0, v3      v4 = add v3, 12
//! ```

use crate::ir::{Builder, Function, Op, Value, Width};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

/// How deep in an address a constant is looked for.
const DEPTH: u32 = 3;

pub fn run(func: &mut Function, target: &TargetModel) {
    let cfg = func.cached_cfg();
    let uses = func.use_counts(&cfg);
    let mut accesses = func.value_map::<(u32, Option<Width>)>();
    for &inst in cfg.order.iter().flat_map(|&block| &func.blocks[block].insts) {
        if let Op::Load { access, .. } | Op::Store { access } = func[inst].op {
            let (count, width) = &mut accesses[func[inst].args[0]];
            (*count, *width) =
                (*count + 1, Some(width.map_or(access.width, |width| width.min(access.width))));
        }
    }
    let (mut builder, mut insts) = (Builder::new(func, target), Vec::new());
    for &block in &cfg.order {
        builder.switch_to(block);
        insts.append(&mut builder.func.blocks[block].insts);
        for inst in insts.drain(..) {
            let (count, width) = accesses[inst];
            if let Some(width) =
                width.filter(|_| count == uses[inst] && builder.func[inst].op == Op::Add)
            {
                builder.location = builder.func[inst].location;
                extract_offset(&mut builder, inst, width, &uses);
            }
            builder.func.blocks[block].insts.push(inst);
        }
    }
}

fn extract_offset(
    builder: &mut Builder,
    address: Value,
    width: Width,
    uses: &SecondaryMap<Value, u32>,
) {
    let (sum, outer) = builder.func.split_offset(address);
    let inner =
        constant_part(builder.func, sum, DEPTH, &|value| value == address || uses[value] == 1);
    let offset = builder.target.signed(inner.wrapping_add(outer));
    if inner != 0 && builder.target.encoding.is_legal_offset(width, offset) {
        let base =
            variable_part(builder, sum, DEPTH, &|value| value == address || uses[value] == 1);
        builder.func[address].args = [base, builder.word(offset.cast_unsigned())].as_slice().into();
    }
}

/// The constant part of `value`. Only what `may_rebuild` allows is taken apart to get at it.
fn constant_part(
    func: &Function,
    value: Value,
    depth: u32,
    may_rebuild: &dyn Fn(Value) -> bool,
) -> u32 {
    let (base, offset) = func.split_offset(value);
    if base != value || depth == 0 || !may_rebuild(value) {
        return offset;
    }
    let of = |index: usize| constant_part(func, func[value].args[index], depth - 1, may_rebuild);
    match func[value].op {
        Op::Add => of(0).wrapping_add(of(1)),
        Op::Sub => of(0).wrapping_sub(of(1)),
        Op::Shl if let Some(count) = func.as_word(func[value].args[1]) => {
            of(0).unbounded_shl(count)
        }
        Op::Mul if let Some(factor) = func.as_word(func[value].args[1]) => {
            of(0).wrapping_mul(factor)
        }
        _ => 0,
    }
}

/// `value` less its [`constant_part`].
fn variable_part(
    builder: &mut Builder,
    value: Value,
    depth: u32,
    may_rebuild: &dyn Fn(Value) -> bool,
) -> Value {
    let base = builder.func.split_offset(value).0;
    if constant_part(builder.func, value, depth, may_rebuild) == 0 {
        return value;
    } else if base != value {
        return base;
    }
    let [a, b] = [0, 1].map(|index| {
        variable_part(builder, builder.func[value].args[index], depth - 1, may_rebuild)
    });
    builder.binary(builder.func[value].op, a, b)
}
